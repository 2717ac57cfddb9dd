"""Distillation of Whisper into the stem and the FCNN, in PyTorch, on a GPU if there is one."""
