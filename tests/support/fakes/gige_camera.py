"""One of Aravis's own fake GigE cameras, showing the bytes of a file: gige_camera.py ADDRESS SERIAL FILE"""

import ctypes
import mmap
import sys
from ctypes import c_char_p, c_double, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np

MONO_16 = 0x01100007
address, serial, file = sys.argv[1:]
aravis = ctypes.CDLL("libaravis-0.8.so.0")
for name in ("arv_gv_fake_camera_new", "arv_gv_fake_camera_get_fake_camera", "arv_buffer_get_data"):
    getattr(aravis, name).restype = c_void_p
with Path(file).open("rb") as opened:
    shown = np.frombuffer(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


# Through PyGObject this callback crashes.
@ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint32, c_uint32, c_uint32)
def fill(buffer, _data, _exposure, _gain, pixel_format):
    size = c_size_t()
    target = aravis.arv_buffer_get_data(c_void_p(buffer), ctypes.byref(size))
    count = aravis.arv_buffer_get_image_width(c_void_p(buffer)) * aravis.arv_buffer_get_image_height(c_void_p(buffer))
    pixels = shown[:count] * np.uint16(257) if pixel_format == MONO_16 else shown[:count]
    ctypes.memmove(target, pixels.ctypes.data, pixels.nbytes)


server = c_void_p(aravis.arv_gv_fake_camera_new(c_char_p(address.encode()), c_char_p(serial.encode())))
camera = c_void_p(aravis.arv_gv_fake_camera_get_fake_camera(server))
aravis.arv_fake_camera_set_trigger_frequency(camera, c_double(200))
aravis.arv_fake_camera_set_fill_pattern(camera, fill, None, None)
print("ready", flush=True)
sys.stdin.read()
