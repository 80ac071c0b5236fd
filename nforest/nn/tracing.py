"""Prove that modules compute only what their layers do, as freezing reads only those layers.

No inputs can show that: a clamp to ±50 leaves all small ones alone. So the modules are traced, and
so are plain twins of their layers. The two must be the same expression of the input, and Python
must have seen nothing more of the input that it could branch on.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_COPIES = ("clone", "detach")


@torch.inference_mode(False)
@torch.no_grad()
def prove_plain(
    modules: Sequence[nn.Module], layers: Sequence[tuple[nn.Module, type]], features: int
) -> None:
    """Raise TypeError unless calling `modules` in turn is calling `layers`, each as an object of
    the class beside it: with no subclass's methods, no patched ones and no hooks."""
    weight, trace = next(layers[0][0].parameters()), _Trace()
    refusal = TypeError(
        f"cannot freeze {', '.join(type(module).__name__ for module in modules)}: it may compute "
        "more than its layers do, by a forward of its own or a hook. Remove that, or freeze the "
        "layers alone, and do the rest in numpy"
    )
    with _evaluating(modules):
        try:
            found = trace.run(modules, weight.new_zeros(2, features))
            twins = [_twin(layer, kind).forward for layer, kind in layers]
            expected = trace.run(twins, weight.new_zeros(2, features))
        except Exception as error:  # from the user's own code, which may want other arguments
            raise refusal from error
    if found != expected:
        raise refusal


class _Trace(TorchFunctionMode):
    """Numbers each tensor by the expression that made it, so equal numbers mean equal functions."""

    def __init__(self) -> None:
        self._expressions: dict[Any, int] = {"input": 0}
        self._numbers: dict[tuple[int, int], int] = {}
        self._tensors: list[Tensor] = []  # kept, so that none takes another's id
        self._of_input, self._effects = {0}, list[Any]()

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
        call, of_input = (func, self._spelled((args, kwargs))), self._of_input & set(numbers)
        result = func(*args, **kwargs or {})
        made, wrote = _tensors_in(result), states != list(map(self._state, given))
        if wrote or (of_input and not made):
            self._effects.append(call)
        for place, tensor in enumerate(made):
            number = numbers[0] if func.__name__ in _COPIES else self._number((call, place))
            self._numbers.setdefault(self._state(tensor), number)  # `float()` may give it back
            self._of_input |= {number} if of_input else set()
        return result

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


def _tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def _twin(layer: nn.Module, kind: type) -> Any:
    """A `kind` that shares the layer's tensors and settings."""
    twin: Any = object.__new__(kind)
    vars(twin).update({name: x for name, x in vars(layer).items() if not hasattr(kind, name)})
    return twin


@contextlib.contextmanager
def _evaluating(modules: Sequence[nn.Module]) -> Iterator[None]:
    """In evaluation mode, and not compiled, for a while."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        for layer in (layer for module in modules for layer in module.modules()):
            stack.callback(setattr, layer, "training", layer.training)
            layer.training = False
        yield
