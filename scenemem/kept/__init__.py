"""Views that a memory keeps whole: which to keep, and how to carry them to another camera.

Depth is held as nearness, its inverse, which is 0 in the sky. A lens is fx, fy, cx and cy as
shares of the image's width and height, so it suits every resolution of one image.
"""
