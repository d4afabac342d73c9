"""Times the example shaders through Vulkan: `python -m bench.shader_speed`.

It needs a GPU and Mesa. Or run `--prepare FOLDER` where Mesa is, and name that folder where the GPU is.
"""
