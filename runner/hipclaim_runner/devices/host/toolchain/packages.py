"""The packages that make up the toolchain. They go together: change one, and test them all."""

from collections.abc import Mapping
from dataclasses import dataclass

LLVM_MAJOR = 22
LEAST_HIP = (6, 4)


@dataclass(frozen=True)
class Package:
    urls: tuple[str, ...]  # Tried in order.
    sha256: str
    size: int
    # For each start of a path in the package that is wanted, what it becomes in the toolchain.
    places: Mapping[str, str]

    @property
    def name(self) -> str:
        return self.urls[0].rpartition("/")[2]


def _conda(name: str, size: int, sha256: str, *wanted: str) -> Package:
    url = f"https://conda.anaconda.org/conda-forge/linux-64/{name}.conda"
    return Package((url,), sha256, size, {start: start for start in wanted})


def _debian(path: str, size: int, sha256: str, sha1: str, places: Mapping[str, str]) -> Package:
    # A file leaves the pool once it is superseded. The archive keeps it, by its SHA-1.
    pool = f"https://deb.debian.org/debian/pool/main/{path}.deb"
    return Package((pool, f"https://snapshot.debian.org/file/{sha1}"), sha256, size, places)


_HEADERS = {"usr/include/": "include/"}

PACKAGES = (
    _conda(
        "clang-22-22.1.6-default_h99862b1_1",
        835_921,
        "c0a92dc4a8b0502ae3526e8912ab69df3eb42a5baae3f5860f85490fb62e8e7c",
        "bin/clang-22",
        "lib/clang/",
    ),
    _conda(
        "libclang-cpp22.1-22.1.6-default_h99862b1_1",
        21_670_168,
        "0567c126b7b1f8a198a70e5aa97aa05886cf87c2eb325299fbed7fcbad5142e8",
        "lib/libclang-cpp.so",
    ),
    _conda(
        "libllvm22-22.1.6-hf7376ad_0",
        44_235_433,
        "c883814c109f6f1d3b159d6366a5d39dd1e160ce1cf48b27b6d7c4ee8d804232",
        "lib/libLLVM.so",
    ),
    # What LLVM's library loads. This build of libxml2 does without ICU.
    _conda(
        "libstdcxx-15.1.0-h8f9b012_5",
        3_896_432,
        "0f5f61cab229b6043541c13538d75ce11bd96fb2db76f94ecf81997b1fde6408",
        "lib/libstdc++.so.",
    ),
    _conda(
        "libxml2-16-2.15.2-hf2a90c1_0",
        556_790,
        "9448a9080c8c2d32964f4005a75bf9f5879e4e3163de23f8efe361f1d6234e2b",
        "lib/libxml2.so",
    ),
    _conda(
        "libiconv-1.18-h0cb94f2_3",
        789_471,
        "f943117edb9cd4d9c61cc972eee5a34291dc55ea7a6e9e38da104995841cbcb6",
        "lib/libiconv.so",
    ),
    _conda(
        "libzlib-1.3.2-h25fd6f3_3",
        63_713,
        "eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736",
        "lib/libz.so",
    ),
    _conda(
        "zstd-1.5.7-hb78ec9c_7",
        601_301,
        "47d682b9f6d6ec9eb1a6e6c3e75ea6273e899e78fb7fc59f81d39745009fbc60",
        "lib/libzstd.so",
    ),
    # For -fopenmp, with which programs often compute what they expect.
    _conda(
        "llvm-openmp-22.1.6-h4922eb0_0",
        6_121_374,
        "e74dbafd2b420687cc913f5587050270c8f57042405b6b0d66c3a8013dc104ab",
        "lib/libomp.so",
        "include/omp.h",
    ),
    _debian(
        "r/rocm-hipamd/libamdhip64-dev_6.4.3-5_amd64",
        225_668,
        "f2a3a542d41883f87a45e2d0554c1c84ccf350c836b9e8b35473dadbc34ced5e",
        "179144e35ea3f5e34014ac8f890e49b6bb2c208c",
        {**_HEADERS, "usr/share/hip/": "share/hip/"},
    ),
    _debian(
        "r/rocm-llvm/rocm-device-libs-21_7.0.2+dfsg-3_amd64",
        480_056,
        "5b22b3d5acaf1a282a4a6404d387c356899100f389564d7b27c2000885683287",
        "a76d754bfdc6223cb31212ecfe5fca0482c3c723",
        {"usr/lib/llvm-21/lib/clang/21/amdgcn/": "amdgcn/"},
    ),
    # Libraries that are all headers, as the random generators are within kernels; and hipBLAS's,
    # which many sources include for a type.
    _debian(
        "r/rocprim/librocprim-dev_6.4.3-2_all",
        288_668,
        "d8af1b39b28dbb812441f17aef456722534f4837c996415fa160c2434629522c",
        "e0fab229c51e652c06eb3c1fd54b2af92916c2b2",
        _HEADERS,
    ),
    _debian(
        "h/hipcub/libhipcub-dev_6.4.3-2_all",
        86_632,
        "e450e4c090a519e6de81fad726d91c8429a24dc5d7cdca3568d092182a328cee",
        "02aa121ed023758d511c2e572ff4b3544c2d99ee",
        _HEADERS,
    ),
    _debian(
        "r/rocthrust/librocthrust-dev_6.4.4-1_all",
        425_940,
        "2f5ea09ac67ab71fce706e7c6480dcd2866a5d7495b5b4ba12b30dd78950ee00",
        "83c677c694be57c4936634f64d34f3cc0546501a",
        _HEADERS,
    ),
    _debian(
        "r/rocrand/librocrand-dev_5.7.1-6_amd64",
        533_212,
        "74cf8d4eda754ce091d204c60d42e8bb4c09bfc60312a21358b2a136a7203447",
        "8d55440a71756b4ac1df903a1e945b5b68913dfa",
        _HEADERS,
    ),
    _debian(
        "r/rocrand/libhiprand-dev_5.7.1-6_amd64",
        26_540,
        "4155ac503e4a915476378cfc00993b5bf23e3e5366b592dafd6da6d151a01d43",
        "d230524ad8af0e9585a4c70db937f9a210db2d1c",
        _HEADERS,
    ),
    _debian(
        "h/hipblas/libhipblas-dev_6.4.4-1_amd64",
        86_500,
        "1d5cb2208dc7f4f42d88cb056af7d5158261c65ce79228a960a723023e31658c",
        "c8e9733324be1a28be9c929b5f36cf5e0b21e7fa",
        _HEADERS,
    ),
    _debian(
        "h/hipblas-common/libhipblas-common-dev_7.1.0-1+b1_amd64",
        7_444,
        "017893ea1ac8077ed45d2f3a3978518ad4be1d7a6977234e54bbe278c3d21c56",
        "f77f56ca8a87b3a0dc6bee5ec5c6c8695adeca1f",
        _HEADERS,
    ),
)
