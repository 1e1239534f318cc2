"""What cubedock has for PyTorch alone. Importing it imports PyTorch, and registers the operators.

>>> cubedock.torch.swap_linear_layers(model)
"""

from . import _calls as _calls
from ._layers import Conv1D, Linear, swap_linear_layers
from ._quantized_layer import QuantizedLinear

__all__ = ["Conv1D", "Linear", "QuantizedLinear", "swap_linear_layers"]
