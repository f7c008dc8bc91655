from layerflow.kernels.cpu import Cpu


def open_device(name):
    return Cpu()
