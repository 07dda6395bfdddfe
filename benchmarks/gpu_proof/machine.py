"""What a record says about where it was made."""

import platform
import re
from importlib import metadata

PACKAGES = re.compile(r"cupy.*|torch|triton|nvmath.*|nvidia-(cublas|cudnn|cuda-nvrtc).*")


def versions() -> dict[str, str]:
    import cupy

    driver = cupy.cuda.runtime.driverGetVersion()
    installed = {str(package.name).lower(): package.version for package in metadata.distributions()}
    return {
        "python": platform.python_version(),
        "driver's CUDA": f"{driver // 1000}.{driver % 1000 // 10}",
        **{name: installed[name] for name in sorted(installed) if PACKAGES.fullmatch(name)},
    }
