"""A second device on a machine that has none.

Tensors stay on the CPU, but those that were sent to "cuda" carry a tag on their storage and say
that they are there. As on a real card, mixing them with others raises, and so does `.numpy()`.
"""

import contextlib
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
INDEXING = {Tensor.__getitem__, Tensor.__setitem__, Tensor.index_put, Tensor.index_put_}
ANY_DEVICES = {
    Tensor.copy_,
    Tensor.expand_as,
    Tensor.data.__set__,
    torch._has_compatible_shallow_copy_type,
}


def tagged(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def tag(result, on_gpu):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor) and on_gpu:
            tensor.untyped_storage().on_gpu = True
    return result


def is_gpu(device):
    return torch.device(device).type == "cuda"


class Generator(torch.Generator):
    def __new__(cls, device=CPU):
        return super().__new__(cls)

    def __init__(self, device=CPU):
        self.on_gpu = is_gpu(device)


class SimulatedGpu(TorchFunctionMode):
    calls = 0  # that computed on the device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function == Tensor.device.__get__:
            return GPU if tagged(args[0]) else CPU
        if function == Tensor.grad.__get__:
            return tag(function(*args), tagged(args[0]))
        if function in (Tensor.numpy, Tensor.__array__) and tagged(args[0]):
            raise TypeError("can't convert a tensor on the GPU to numpy")
        if function in (Tensor.to, Tensor.cpu, Tensor.type_as):
            return self._moved(function, *args, **kwargs)
        if function in ANY_DEVICES:
            return function(*args, **kwargs)
        on_gpu = self._device_of(function, tree_leaves((args, kwargs)))
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = is_gpu(kwargs["device"]), CPU
            if function is torch.as_tensor:
                return tag(function(*args, **kwargs).clone(), on_gpu)
        if (generator := kwargs.get("generator")) and generator.on_gpu != on_gpu:
            raise RuntimeError(f"{function.__name__} has a generator on another device")
        self.calls += on_gpu
        return tag(function(*args, **kwargs), on_gpu)

    def _device_of(self, function, arguments):
        """A CPU scalar goes with anything, and CPU indices may index a tensor on the GPU."""
        tensors = [x for x in arguments if isinstance(x, Tensor)]
        if not any(map(tagged, tensors)):
            return False
        if function in INDEXING and tagged(tensors[0]):
            return True
        if any(x.ndim and not tagged(x) for x in tensors):
            raise RuntimeError(f"{function.__name__} has tensors on the GPU and on the CPU")
        return True

    def _moved(self, function, tensor, *args, **kwargs):
        if args and isinstance(args[0], Tensor):
            on_gpu, dtype = tagged(args[0]), args[0].dtype
        elif function is Tensor.cpu:
            on_gpu, dtype = False, None
        else:
            kwargs.pop("copy", None)
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            on_gpu = tagged(tensor) if device is None else is_gpu(device)
        return tag(tensor.to(dtype or tensor.dtype, copy=on_gpu != tagged(tensor)), on_gpu)


@contextlib.contextmanager
def simulated_gpu(free=8e9):
    """One CUDA card with `free` bytes, for this thread."""
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "get_device_capability": (7, 5),
        "get_device_name": "simulated",
        "mem_get_info": (free, free),
        "get_rng_state": None,
        "get_rng_state_all": [],
        "set_rng_state": None,
        "set_rng_state_all": None,
        "is_current_stream_capturing": False,
    }
    with contextlib.ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, return_value=answer))
        stack.enter_context(
            mock.patch.object(torch.accelerator, "current_accelerator", return_value=None)
        )
        stack.enter_context(mock.patch.object(torch, "Generator", Generator))
        stack.enter_context(mock.patch.object(torch._C, "_cuda_clearCublasWorkspaces", create=True))
        yield stack.enter_context(SimulatedGpu())
