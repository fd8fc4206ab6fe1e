"""Random programs over three integers, with every kind of control flow nested in every other."""

import random

HEAD = """\
def check(v):
    if v % 11 == 7:
        raise ValueError("unlucky")
    return v

def mix(u, v=3):
    return u - v if u > v else v + 1

def program(a, b, c):
"""


def random_program(seed, raises=True, depth=3):
    writer = _Writer(random.Random(seed), raises)
    lines = ["def near(v):", "    return v + c", *writer.block(depth, False), "return a, b, c"]
    return HEAD + "".join(f"    {line}\n" for line in lines)


class _Writer:
    def __init__(self, rng, raises):
        self.rng = rng
        self.raises = raises
        self.loops = 0

    def name(self):
        return self.rng.choice("abc")

    def number(self, depth=2):
        if depth == 0 or self.rng.random() < 0.3:
            return self.rng.choice(["a", "b", "c", "a", "b", "c", "0", "1", "2", "-3"])
        x, y = self.number(depth - 1), self.number(depth - 1)
        forms = [
            *(f"({x} + {y})", f"({x} - {y})", f"({x} * {y} % 13)", f"({x}, {y})[1]"),
            *(f"({x} if {self.test(depth - 1)} else {y})", f"({x} or {y})", f"({x} and {y})"),
            *(f"mix({x})", f"mix(v={x}, u={y})", f"near({x})", f"(lambda a: a + b)({x})"),
            *(f"max({x}, {y})", f"sum(k * {x} for k in range(3) if k != 1)"),
            f"check({x})" if self.raises else f"abs({x})",
        ]
        return self.rng.choice(forms)

    def test(self, depth=1):
        x, y = self.number(depth), self.number(depth)
        forms = [f"{x} < {y}", f"{x} % 2 == 0", f"0 <= {x} < {y}", x, f"not {x}"]
        if depth:
            forms += [f"({self.test(0)} {word} {self.test(0)})" for word in ("and", "or")]
        return self.rng.choice(forms)

    def block(self, depth, in_loop):
        count = self.rng.randint(1, 3)
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def inner(self, head, depth, in_loop, first=()):
        body = [*first, *self.block(depth - 1, in_loop)]
        exits = ["break", "continue"] * 2 * in_loop + [f"return {self.number(1)}, b, a"]
        if self.rng.random() < 0.3:
            body.append(self.rng.choice(exits))
        return [head, *(f"    {line}" for line in body)]

    def statement(self, depth, in_loop):
        kind = self.rng.randrange(9 if depth else 4)
        if kind < 4:
            return [
                [f"{self.name()} = {self.number()} % 17"],
                [f"{self.name()} += {self.number(1)} % 5"],
                [f"{self.name()}, {self.name()} = {self.name()}, {self.number(1)} % 7"],
                [f"check({self.number(1)})" if self.raises else "pass"],
            ][kind]
        if kind < 7:
            lines = self.inner(f"if {self.test()}:", depth, in_loop)
            if kind == 5:
                lines += self.inner(f"elif {self.test()}:", depth, in_loop)
        elif kind == 7:
            target = self.rng.choice([self.name(), "_"])
            lines = self.inner(f"for {target} in range({self.number(1)} % 4):", depth, True)
        else:
            self.loops += 1
            fuel = f"fuel{self.loops}"
            head = f"while {fuel} < 3 and {self.test(0)}:"
            lines = [f"{fuel} = 0", *self.inner(head, depth, True, [f"{fuel} += 1"])]
        if self.rng.random() < 0.4:
            lines += self.inner("else:", depth, in_loop)
        return lines


_LIST_STATEMENTS = """\
{p} = {q}; {p} = list({q}); {p} = {q}[:]; {p} = {q} + {r}; {p} = [a]; {p} = same({q})
{p}, {q} = {q}, {r}; {p} = {q} if a > b else {r}; {p} = {q} or {r}; {p} = [v + 1 for v in {q}]
{p}.append(c); {p}.append(len({q})); {p}.extend({q}); {p}.insert(1, a); {p}.reverse()
{p} += {q}; {p} += [b]; {p} += (a,); {p} *= 2; {p}[0] = c; {p}[-1] += 1; {p}[:1] = {q}
box = [{p}]; box.append({p}); box[0] = {p}; {p} = box[0]; {p}, *_ = box; {p} = max(box)
box = [{p} for _ in range(2)]; box = box + [{p}]; box[0] += {p}; {p} = dict(k={q})['k']
get = lambda: {p}; get = same(lambda: {p}); get = lambda v={p}: v; {p} = get(); c = len(get())
c = sum({p}); c += 1; grow({p}, {q})"""


def random_list_program(seed):
    """Lists that are shared, captured and changed. Many of these must be refused."""
    rng = random.Random(seed)
    forms = _LIST_STATEMENTS.replace("\n", "; ").split("; ")

    def statement():
        return rng.choice(forms).format(**{key: rng.choice("xyz") for key in "pqr"})

    lines = ["x = [a, 1]", "y = [b, 2]", "z = [c]", "box = [[0]]", "get = lambda: [9]"]
    for _ in range(rng.randint(2, 4)):
        head = rng.choice(["", "", "", "if a > b:", "for _ in range(2):", "for x in box[:2]:"])
        lines += [head, f"    {statement()}", f"    {statement()}"] if head else [statement()]
    lines.append("return " + ", ".join(rng.sample(["x", "y", "z", "box", "c", "get()"], 3)))
    head = "def same(v):\n    return v\ndef grow(u, v):\n    u += v\ndef program(a, b, c):\n"
    return head + "".join(f"    {line}\n" for line in lines)
