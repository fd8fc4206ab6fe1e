"""The family of each operator, so that using one imports no others.

`python tools/index_operators.py` writes this file.
"""

_NAMES = {
    "activations": """
        CeLU Elu EluGrad FastGeLU FastGeLUGrad GLU GeLU GeLUGrad GluGrad HShrink HShrinkGrad
        HSigmoid HSigmoidGrad HSwish HSwishGrad LogSoftmax LogSoftmaxGrad Mish PReLU PReLUGrad ReLU
        ReLU6 ReLU6Grad ReLUV2 ReLUV3 ReluGrad ReluGradV2 SeLU SiLU SiLUGrad Sigmoid SigmoidGrad
        SoftShrink SoftShrinkGrad Softmax SoftmaxGrad Softplus SoftplusGrad Softsign Tanh TanhGrad
    """,
    "aliases": """
        AccumulateNV2 AddV2 BatchToSpace ConjugateTranspose ConvertToAdapterTensor ConvertToDynamic
        ConvertToMsTensor DynamicResizeNearestNeighbor Expand FastGelu GatherV2
        GpuConvertToDynamicShape IdentityN Pack SpaceToBatch SplitV TensorAdd TensorMove
        array_reduce broadcast_shape distribute identity reshape shape
    """,
    "arrays": """
        BatchToSpaceND BroadcastTo Concat ConcatOffset DType DepthToSpace Diag DiagPart
        DynamicBroadcastGradientArgs DynamicBroadcastTo DynamicShape ExpandDims Eye Fill FillV2
        Flatten FlattenGrad InvertPermutation LinSpace MirrorPad MirrorPadGrad OneHot Ones Pad PadV3
        PadV3Grad Padding Range Rank Reshape ReverseSequence ReverseV2 Roll Shape Size Slice
        SliceGrad SpaceToBatchND SpaceToDepth Split Squeeze Stack StridedSlice StridedSliceGrad
        StridedSliceV2 StridedSliceV2Grad TensorShape Tile Trace TraceGrad TransShape Transpose Tril
        Triu TupleToArray Unstack Zeros
    """,
    "collectives": """
        AllGather AllReduce AlltoAll Broadcast EmbeddingLookupCommGrad NeighborExchange
        NeighborExchangeV2 NeighborExchangeV2Grad Receive ReduceScatter Send SyncBatchNorm
        SyncBatchNormGrad _AllSwap _GetTensorSlice _HostAllGather _HostReduceScatter
        _MicroStepAllGather _MiniStepAllGather _MirrorMicroStepOperator _MirrorMiniStepOperator
        _MirrorOperator _VirtualAccuGrad _VirtualAdd _VirtualAssignAdd _VirtualDiv
        _VirtualPipelineEnd
    """,
    "convolution": """
        Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv2DTranspose Conv3D Conv3DBackpropFilter
        Conv3DBackpropInput Conv3DTranspose DepthwiseConv2dNative
        DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput
    """,
    "devices": """
        CheckNumerics DSDGrad DSDMatmul HistogramSummary ImageSummary InsertGradientOf MatmulDDS
        MatmulDDSGrad NPUAllocFloatStatus NPUClearFloatStatus NPUGetFloatStatus
        ParallelResizeBilinear ParallelResizeBilinearGrad PsROIPooling PsROIPoolingGrad
        ScalarSummary TensorSummary _DynamicLossScale embed
    """,
    "draws": """
        Bernoulli LogNormalReverse ParameterizedTruncatedNormal ParameterizedTruncatedNormalGrad
    """,
    "dropout": """
        Dropout Dropout2D Dropout3D DropoutDoMask DropoutGenMask DropoutGrad
    """,
    "elementwise": """
        ACos ACosGrad Abs AbsGrad Acosh AcoshGrad Add AddN Addcdiv Addcmul ApproximateEqual Asin
        AsinGrad Asinh AsinhGrad Assign AssignAdd AssignSub Atan Atan2 AtanGrad Atanh BitwiseAnd
        BitwiseOr BitwiseXor Cast Ceil Complex ComplexAbs Conj Cos Cosh Depend Div DivNoNan Equal
        Erf Erfc Exp Expm1 Floor FloorDiv FloorMod Greater GreaterEqual Identity Imag Inv InvGrad
        IsFinite IsInf IsNan Lerp Less LessEqual Load Log Log1p LogicalAnd LogicalNot LogicalOr
        MaskedFill Maximum MaximumGrad MaximumGradGrad Minimum MinimumGrad MinimumGradGrad Mod Mul
        MulNoNan Neg NotEqual OnesLike Pow Real RealDiv Reciprocal ReciprocalGrad Round Rsqrt
        RsqrtGrad ScalarAdd ScalarBool ScalarDiv ScalarFloordiv ScalarMod ScalarMul ScalarSub Select
        Sign Sin Sinh Sqrt SqrtGrad Square SquaredDifference StopGradient Sub Switch Tan TruncateDiv
        TupleGetItem Xdivy Xlogy ZerosLike bit_and bit_or scalar_eq scalar_ge scalar_gt scalar_le
        scalar_lt
    """,
    "indexing": """
        EmbeddingLookup Gather GatherD GatherDGrad GatherDGradV2 GatherNd IndexAdd MaskedSelect
        MaskedSelectGrad NonZero ScatterAdd ScatterMax ScatterMin ScatterNd ScatterNdAdd
        ScatterNdSub ScatterNdUpdate ScatterNonAliasingAdd ScatterSub ScatterUpdate
        SparseFillEmptyRows SparseFillEmptyRowsGrad SparseGatherV2 SparseSlice SparseSliceGrad
        TensorScatterAdd TensorScatterElements TensorScatterMax TensorScatterMin TensorScatterSub
        TensorScatterUpdate UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum
    """,
    "linalg": """
        BatchMatMul Cdist CdistGrad Cholesky CholeskyGrad Einsum EinsumGrad FFTWithSize IOU IOUGrad
        MatMul MatrixDeterminant MatrixInverse MatrixSolve Pdist PdistGrad Svd
    """,
    "losses": """
        BCEWithLogitsLoss BinaryCrossEntropy BinaryCrossEntropyGrad CTCLoss CTCLossGradGrad
        CTCLossV2 CTCLossV2AlphaGrad CTCLossV2Grad KLDivLoss KLDivLossGrad L2Loss MultiMarginLoss
        MultiMarginLossGrad MultilabelMarginLoss MultilabelMarginLossGrad NLLLoss NLLLossGrad
        RNNTLoss RNNTLossGradGrad SigmoidCrossEntropyWithLogits SigmoidCrossEntropyWithLogitsGrad
        SmoothL1Loss SmoothL1LossGrad SoftMarginLoss SoftMarginLossGrad
        SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
        SparseSoftmaxCrossEntropyWithLogitsV2
    """,
    "matrices": """
        CholeskyInverse CholeskySolve Cross Diagonal Eig Eigh Ger LogMatrixDeterminant LuUnpack
        LuUnpackGrad MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV3 MatrixDiagV3
        MatrixExp MatrixExpGrad MatrixPower MatrixSetDiag MatrixSetDiagV3 MatrixSolveLs
        MatrixTriangularSolve Qr SolveTriangular TridiagonalMatMul TridiagonalSolve
    """,
    "normalization": """
        BNTrainingReduce BNTrainingReduceGrad BNTrainingUpdateGrad BatchNorm BatchNormGrad
        BatchNormGradGrad BiasAdd BiasAddGrad InstanceNorm InstanceNormGrad InstanceNormGradGrad
        InstanceNormV2 InstanceNormV2Grad L2Normalize L2NormalizeGrad LRN LRNGrad LayerNorm
        LayerNormGrad LayerNormGradGrad StandardizeGrad
    """,
    "norms": """
        ClipByNorm CountNonZero CumulativeLogsumexp CumulativeLogsumexpGrad EuclideanNorm LpNorm
        ReduceStd Renorm
    """,
    "patches": """
        Col2Im ExtractImagePatches ExtractImagePatchesGrad ExtractVolumePatches
        ExtractVolumePatchesGrad Im2Col
    """,
    "pooling": """
        AdaptiveAvgPool2D AdaptiveAvgPool2DGrad AdaptiveAvgPool3D AdaptiveAvgPool3DGrad
        AdaptiveMaxPool2D AdaptiveMaxPool2DGrad AdaptiveMaxPool3D AdaptiveMaxPool3DGrad AvgPool
        AvgPool3D AvgPool3DGrad AvgPoolGrad AvgPoolGradV1 AvgPoolV1 Dilation2D
        Dilation2DBackpropFilter Dilation2DBackpropInput FractionalAvgPool FractionalAvgPoolGrad
        FractionalMaxPool FractionalMaxPool3DGradWithFixedKsize FractionalMaxPool3DWithFixedKsize
        FractionalMaxPoolGrad FractionalMaxPoolGradWithFixedKsize FractionalMaxPoolWithFixedKsize
        MaxPool MaxPool3D MaxPool3DGrad MaxPool3DGradGrad MaxPool3DGradWithArgmax
        MaxPool3DWithArgmax MaxPoolGrad MaxPoolGradGrad MaxPoolGradGradWithArgmax MaxPoolGradV1
        MaxPoolGradWithArgmax MaxPoolGradWithArgmaxV2 MaxPoolV1 MaxPoolWithArgmax
        MaxPoolWithArgmaxV2 MaxUnpool2D MaxUnpool2DGrad MaxUnpool3D MaxUnpool3DGrad
    """,
    "quantizers": """
        ActULQClampMaxGrad ActULQClampMinGrad ActsULQ ActsULQInputGrad
        FakeLearnedScaleQuantPerChannel FakeLearnedScaleQuantPerChannelGrad
        FakeLearnedScaleQuantPerLayer FakeLearnedScaleQuantPerLayerGrad MinMaxUpdatePerChannel
        MinMaxUpdatePerLayer WtsARQ
    """,
    "recurrent": """
        BasicLSTMCell BasicLSTMCellCStateGrad BasicLSTMCellInputGrad BasicLSTMCellWeightGrad
        CudnnGRU DynamicGRUV2 DynamicGRUV2Backprop DynamicGRUV2Grad DynamicRNN DynamicRNNBackprop
        DynamicRNNGrad GRUV2 GRUV2Grad GruGradData GruGradWeight LSTM LSTMGrad LSTMGradData
        LSTMGradWeight WKV WKVBackprop WKVGrad
    """,
    "reductions": """
        ArgMaxWithValue ArgMinWithValue Argmax Argmin CumProd CumProdGrad CumSum Median MedianGrad
        NthElement ReduceAll ReduceAny ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Sort
        SquareSumAll TopK Unique UniqueGrad
    """,
    "resampling": """
        AffineGrid AffineGridGrad CropAndResize CropAndResizeGradBoxes CropAndResizeGradImage
        DeformableOffsets DeformableOffsetsGrad GridSampler2D GridSampler2DGrad GridSampler3D
        GridSampler3DGrad PSROIPooling PSROIPoolingGrad ROIAlign ROIAlignGrad ResizeArea
        ResizeAreaGrad ResizeBicubic ResizeBicubicGrad ResizeBilinear ResizeBilinearGrad
        ResizeBilinearV2 ResizeLinear1D ResizeLinear1DGrad ResizeNearestNeighbor
        ResizeNearestNeighborGrad ResizeNearestNeighborV2 ResizeNearestNeighborV2Grad ResizeV2
        ResizeV2Grad ScaleAndTranslate ScaleAndTranslateGrad ScaleAndTranslateGradMotion
        UpsampleNearest3D UpsampleNearest3DGrad UpsampleTrilinear3D UpsampleTrilinear3DGrad
    """,
    "sequences": """
        InSequence ListAppend ListAppendAndInsertGrad ListInsert ListToTensor ScalarLog ScalarPow
        ScalarToTensor ScalarUadd ScalarUsub SequenceAdd SequenceAddOffset SequenceCount
        SequenceIndex SequenceMax SequenceMin SequenceMul SequenceSlice SequenceSliceGrad
        SequenceZerosLike ShapeMulGrad TensorToList TensorToScalar TensorToTuple TupleToTensor
        array_to_scalar bit_left_shift bit_right_shift bit_xor bool_and bool_not bool_or
        dict_getitem list_equal list_getitem list_greater_equal list_greater_than list_le list_lt
        list_setitem scalar_cast scalar_exp scalar_ne sequence_len shape_mul string_concat string_eq
        string_ge string_getitem string_gt string_in string_le string_lt string_mul string_not
        tuple_equal tuple_greater_equal tuple_greater_than tuple_le tuple_lt tuple_setitem
    """,
    "sparse": """
        COO2CSR COOTensorGetDenseShape COOTensorGetIndices COOTensorGetValues CSR2COO CSRDiv CSRMV
        CSRMul CSRReduceSum CSRSparseMatrixToDense CSRSparseMatrixToSparseTensor
        CSRTensorGetDenseShape CSRTensorGetIndices CSRTensorGetIndptr CSRTensorGetValues Coalesce
        DenseToCSRSparseMatrix ListDiff MakeCOOTensor MakeCSRTensor MapTensorGet MapTensorGetGrad
        RaggedTensorToSparse SparseAdd SparseAddGrad SparseDenseCwiseAdd SparseDenseCwiseDiv
        SparseDenseCwiseMul SparseMatrixTranspose SparseReorder SparseSegmentMean
        SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
        SparseSegmentSqrtNGrad SparseSegmentSqrtNWithNumSegments SparseSegmentSum
        SparseSegmentSumGrad SparseSegmentSumWithNumSegments SparseSoftmax SparseSoftmaxGrad
        SparseTensorDenseAdd SparseTensorDenseMatmul SparseTensorToCSRSparseMatrix SparseToDense
        SparseToDenseV2 Sspaddmm
    """,
    "special": """
        Angle BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1
        BesselK1e BesselY0 BesselY1 Betainc BetaincGradAB Digamma Erfinv Fmax Fmin Hypot Igamma
        IgammaGradA Igammac Lgamma Logit LogitGrad Mvlgamma MvlgammaGrad NanToNum NextAfter Polar
        Polygamma RGBToHSV RGBToHSVGrad RandomGammaGrad Sinc SincGrad Trunc TruncateMod Zeta
        ZetaGradS
    """,
    "training": """
        Adam ApplyCenteredRMSProp ApplyMomentum BatchNormFold BatchNormFold2 BatchNormFold2D
        BatchNormFold2Grad BatchNormFold2GradD BatchNormFold2GradReduce BatchNormFoldD
        BatchNormFoldGrad BatchNormFoldGradD CorrectionMul CorrectionMulGrad CorrectionMulGradReduce
        FakeQuantPerChannel FakeQuantPerChannelGrad FakeQuantPerLayer FakeQuantPerLayerGrad
        FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel
        FakeQuantWithMinMaxVarsPerChannelGradient
    """,
    "updates": """
        Fills IndexFill IndexPut InplaceAdd InplaceIndexAdd InplaceSub InplaceUpdate InplaceUpdateV2
        MaskedScatter ScatterAddWithAxis SegmentMax SegmentMean SegmentMin SegmentSum
        TensorCopySlices TensorScatterDiv TensorScatterMul TensorScatterMulGrad UnsortedSegmentProd
        UnsortedSegmentProdGrad
    """,
}
FAMILY_OF = {name: family for family, names in _NAMES.items() for name in names.split()}
