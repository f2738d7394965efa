"""Downloads facebook/dinov2-small and saves it as one ONNX file, for `occam train classifier --backbone`.

pip install torch transformers onnx onnxscript
python examples/export_dinov2.py dinov2-small.onnx
"""

import sys

import torch
from transformers import AutoModel

network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), sys.argv[1], external_data=False)
