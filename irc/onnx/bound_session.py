"""Running a staged program on onnxruntime again and again, on arrays that stay where they are."""

from collections.abc import Callable, Mapping, Sequence

from onnx import helper

from irc.core.tensor import NDArray
from irc.onnx.session import Session, failure

Run = Callable[[Mapping[str, NDArray]], None]


class BoundSession(Session):
    def bind(self, inputs: Mapping[str, NDArray], outputs: Sequence[NDArray]) -> Run:
        """A function of the other inputs, which reads `inputs` and fills `outputs` in place.

        The arrays are contiguous and have the graph's types, and no output shares their memory.
        """
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, *_place(array))
        for name, array in zip(self._outputs, outputs, strict=True):
            binding.bind_output(name, *_place(array))

        # The binding holds only addresses, so the function holds the arrays.
        def run(feed: Mapping[str, NDArray], _alive: object = (inputs, outputs)) -> None:
            try:
                for name, array in feed.items():
                    binding.bind_input(name, *_place(array))
                self._session.run_with_iobinding(binding)
            except Exception as error:
                raise failure(error) from error

        return run


def _place(array: NDArray) -> tuple[str, int, int, tuple[int, ...], int]:
    return "cpu", 0, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.ctypes.data
