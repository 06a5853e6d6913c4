"""An accelerator whose tensors keep their numbers on the CPU, and which refuses what CUDA refuses.

That is to mix its tensors with the CPU's, but for scalars and indices, and to give NumPy a view of
them. Importing this module registers the device for the whole process, so tests run it in another.
"""

from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
COPIES = {aten.copy_.default, aten._to_copy.default}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default}
FACTORIES = """
    empty.memory_format empty_strided arange arange.start arange.start_step eye eye.m linspace
    randperm rand randn zeros ones full scalar_tensor
"""

_setup_privateuseone_for_python_backend(
    "simulated",
    SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        current_device=lambda: 0,
        device_count=lambda: 1,
        _is_in_bad_fork=lambda: False,
        # Random numbers come from the CPU's generator.
        manual_seed_all=lambda seed: None,
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: None,
        get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
    ),
)
DEVICE = torch.device("simulated:0")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=DEVICE, **layout
        )
        self.host = host
        return self

    def __repr__(self):
        return f"OnDevice({self.host})"

    def __tensor_flatten__(self):
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return OnDevice(inner["host"])

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A tensor on the device cannot be viewed as an array.")
        return self.host.detach().clone().numpy()

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation not in COPIES:
            may_index = operation in INDEXING and isinstance(args[0], OnDevice)
            for operand in tree_leaves((args[2:] if may_index else args, kwargs)):
                if type(operand) in (torch.Tensor, torch.nn.Parameter) and operand.ndim:
                    raise RuntimeError(f"{operation} got tensors on the device and on the CPU.")

        on_host = kwargs | {"device": "cpu"} if "device" in kwargs else kwargs
        host_args, on_host = tree_map_only(OnDevice, lambda x: x.host, (args, on_host))
        result = operation(*host_args, **on_host)
        is_moved = torch.device(kwargs.get("device") or DEVICE).type == "cpu"
        if is_moved or (operation is aten.copy_.default and not isinstance(args[0], OnDevice)):
            return result
        result = tree_map_only(torch.Tensor, OnDevice, result)
        return return_and_correct_aliasing(operation, args, kwargs, result)


def factory(name):
    base, _, overload = name.partition(".")
    operation = getattr(getattr(aten, base), overload or "default")
    return lambda *args, **kwargs: OnDevice(operation(*args, **kwargs | {"device": "cpu"}))


def copy_from(source, target, non_blocking=False):
    getattr(target, "host", target).copy_(getattr(source, "host", source))
    return target


LIBRARY = torch.library.Library("aten", "IMPL")
LIBRARY.impl("_copy_from", copy_from, "PrivateUse1")
for name in FACTORIES.split():
    LIBRARY.impl(name, factory(name), "PrivateUse1")
