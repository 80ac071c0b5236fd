"""Prove that modules compute only what their layers do, as freezing reads only those layers.

No inputs can show that: a clamp to ±50 leaves all small ones alone. So the modules are traced, and
so are plain twins of their layers. The two must be the same expression of the input, and Python
must have seen nothing more of the input that it could branch on.
"""

import contextlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

_COPIES = ("clone", "detach")


class Call(NamedTuple):
    """One of torch's functions, with its arguments but the first."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.function.__name__).removesuffix("_")

    def __call__(self, value: Tensor) -> Any:
        return self.function(value, *self.args, **self.kwargs)


def prove_plain(
    modules: Sequence[nn.Module], layers: Sequence[tuple[Any, type]], features: int
) -> None:
    """Raise TypeError unless calling `modules` in turn is calling `layers`, each as an object of
    the class beside it: with no subclass's methods, no patched ones and no hooks."""
    trace = _Trace()
    with evaluating(modules):
        try:
            found = trace.run(modules, _zeros(modules, features))
            twins = [x if kind is Call else _twin(x, kind).forward for x, kind in layers]
            expected = trace.run(twins, _zeros(modules, features))
        except Exception as error:  # from the user's own code, which may want other arguments
            raise _refusal(modules) from error
    if found != expected:
        raise _refusal(modules, trace.first_beyond(found[0], expected[0]))


def plain_steps(
    modules: Sequence[nn.Module],
    kinds: tuple[type, ...],
    harmless: tuple[type, ...],
    functions: Container[str],
) -> list[Any]:
    """The layers of these `kinds` and the `Call`s of these `functions` that the input goes through,
    in order, and proven to be all that it does. torch's other layers, unless they are `harmless`,
    are refused by name."""
    inside = [layer for module in modules for layer in module.modules()]
    layers = {layer: kind for layer in inside for kind in kinds[::-1] if isinstance(layer, kind)}
    others = [x for x in inside if _is_torchs(x) and not isinstance(x, kinds + harmless)]
    failure = None
    for features in dict.fromkeys(map(_in_features, layers)):  # that of the first one called works
        recorder = _Recorder(functions)
        try:
            with evaluating(modules), recorder.watching(layers, others):
                steps = recorder.steps_to(recorder.run(modules, _zeros(modules, features))[0])
        except Exception as error:
            failure, steps = error, None
        if recorder.refused:
            raise _unknown(recorder.refused, kinds)
        if steps is not None:
            pairs = [(step, Call if isinstance(step, Call) else layers[step]) for step in steps]
            prove_plain(modules, pairs, features)
            return steps
    raise (_refusal(modules) if layers else _unknown(others or modules, kinds)) from failure


def _is_torchs(module: nn.Module) -> bool:
    return type(module).__module__.startswith("torch.nn.modules.")


def _in_features(layer: Any) -> int:
    if hasattr(layer, "normalized_shape"):
        return int(layer.normalized_shape[-1])
    return int(layer.num_features if hasattr(layer, "num_features") else layer.in_features)


def _zeros(modules: Sequence[nn.Module], features: int) -> Tensor:
    weights = (weight for module in modules for weight in module.parameters())
    return next(weights, torch.zeros(0)).new_zeros(2, features)


def _names(modules: Iterable[nn.Module]) -> str:
    return ", ".join(dict.fromkeys(type(module).__name__ for module in modules))


def _unknown(modules: Iterable[nn.Module], kinds: tuple[type, ...]) -> TypeError:
    return TypeError(
        f"cannot freeze {_names(modules)}: a frozen network has only "
        f"{', '.join(kind.__name__ for kind in kinds)}, Dropout and the usual activations. "
        "Freeze the layers that follow, and run the rest in torch"
    )


def _refusal(modules: Sequence[nn.Module], extra: str = "") -> TypeError:
    inner = (layer for module in modules for layer in module.modules() if layer is not module)
    own = _names(x for x in inner if not type(x).__module__.startswith(("torch.", "nforest.")))
    return TypeError(
        f"cannot freeze {_names(modules)}: it may compute more than its layers do{extra}, by a "
        f"forward of its own or a hook{own and f' (see {own})'}. Remove that, or freeze the layers "
        "alone, and do the rest in numpy"
    )


class _Trace(TorchFunctionMode):
    """Numbers each tensor by the expression that made it, so equal numbers mean equal functions."""

    def __init__(self) -> None:
        self._expressions: dict[Any, int] = {"input": 0}
        self._numbers: dict[tuple[int, int], int] = {}
        self._tensors: list[Tensor] = []  # kept, so that none takes another's id
        self._of_input, self._effects = {0}, list[Any]()
        self._origins: dict[int, tuple[str, set[int]]] = {}  # a function, and what it was given

    def run(self, steps: Iterable[Callable[..., Any]], value: Tensor) -> tuple[Any, list[Any]]:
        """The result's number, and each call that wrote to a tensor or showed Python the input."""
        self._numbers[self._state(value)], self._effects = 0, []
        with self:
            for step in steps:
                value = step(value)
        return self._spelled(value), self._effects

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = _tensors_in((args, kwargs))
        states, numbers = list(map(self._state, given)), list(map(self._spelled, given))
        call, of_input = (func, self._spelled((args, kwargs or {}))), self._of_input & set(numbers)
        result = func(*args, **kwargs or {})
        made, wrote = _tensors_in(result), states != list(map(self._state, given))
        if wrote or (of_input and not made):
            self._effects.append(call)
        for place, tensor in enumerate(made):
            number = numbers[0] if func.__name__ in _COPIES else self._number((call, place))
            self._numbers.setdefault(self._state(tensor), number)  # `float()` may give it back
            self._of_input |= {number} if of_input else set()
            self._origins.setdefault(number, (func.__name__, of_input - {number}))
        return result

    def first_beyond(self, found: Any, expected: Any) -> str:
        """Words for the first call on the way to one result that the other lacks, if any."""
        beyond = self.sources(found) - self.sources(expected)
        return f", such as {self._origins[min(beyond)][0]}" if beyond else ""

    def sources(self, result: Any) -> set[int]:
        """The numbers on the way from the input to a result."""
        found = {result} & self._origins.keys()
        for number in sorted(self._origins, reverse=True):
            if number in found:
                found |= self._origins[number][1]
        return found - {0}

    def _state(self, tensor: Tensor) -> tuple[int, int]:
        """Writing to a tensor, or to a view of it, makes it another."""
        self._tensors.append(tensor)
        return id(tensor), 0 if tensor.is_inference() else tensor._version

    def _number(self, expression: Any) -> int:
        return self._expressions.setdefault(expression, len(self._expressions))

    def _spelled(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            state = self._state(value)
            return self._numbers.setdefault(state, self._number(state))
        if isinstance(value, list | tuple | dict):
            return tuple(map(self._spelled, value.items() if isinstance(value, dict) else value))
        return repr(value)


class _Recorder(_Trace):
    """Also notes the layers that are called, and outside those, the calls of some functions."""

    def __init__(self, functions: Container[str]) -> None:
        super().__init__()
        self._functions, self._depth = functions, 0
        self._steps: list[tuple[Any, Any]] = []  # each with its result's number
        self.refused: list[nn.Module] = []

    @contextlib.contextmanager
    def watching(self, layers: Iterable[nn.Module], others: Iterable[nn.Module]) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(self._enter, prepend=True))
                hooks.enter_context(layer.register_forward_hook(self._leave))
            for other in others:
                hooks.enter_context(other.register_forward_pre_hook(self._refuse))
            yield

    def steps_to(self, result: Any) -> list[Any]:
        """Those that led to it, and not those that only watched. A call may give back the input
        itself, as flattening one of two dimensions does."""
        sources = self.sources(result)
        return [x for x, at in self._steps if at in sources or (at == 0 and isinstance(x, Call))]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        call = Call(func, args[1:], kwargs or {})
        unary = args and self._of_input.isdisjoint(map(self._spelled, _tensors_in(call[1:])))
        if unary and not self._depth and call.name in self._functions:
            self._steps.append((call, self._spelled(result)))
        return result

    def _enter(self, *_: Any) -> None:
        self._depth += 1

    def _leave(self, layer: nn.Module, _: Any, result: Any) -> None:
        self._depth -= 1
        if not self._depth:
            with torch._C.DisableTorchFunction():  # or reading its version would be traced
                self._steps.append((layer, self._spelled(result)))

    def _refuse(self, layer: nn.Module, _: Any) -> None:
        if not self._depth:
            self.refused.append(layer)


def _tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def _twin(layer: nn.Module, kind: type) -> Any:
    """A `kind` that shares the layer's tensors and settings."""
    twin: Any = object.__new__(kind)
    vars(twin).update({name: x for name, x in vars(layer).items() if not hasattr(kind, name)})
    vars(twin).update(
        {name: getattr(layer, name) for name in getattr(layer, "parametrizations", ())}
    )
    return twin


@contextlib.contextmanager
def evaluating(modules: Sequence[nn.Module]) -> Iterator[None]:
    """In evaluation mode, and not compiled, for a while. A parametrised weight is computed once."""
    with contextlib.ExitStack() as stack:
        for context in (torch.inference_mode(False), torch.no_grad(), parametrize.cached()):
            stack.enter_context(context)
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        for layer in (layer for module in modules for layer in module.modules()):
            stack.callback(setattr, layer, "training", layer.training)
            layer.training = False
        yield
