from bench.entries import MATRIX, T, entry

HEADS, POINTS = T(8, 128, 8, 64), T(300_000, 3)
SMALL = {"low": -0.1, "high": 0.1}

entry("einsum", "bqhd,bkhd->bhqk", HEADS, HEADS)
entry("einsum.channels", "oc,bchw->bohw", T(64, 64), T(16, 64, 32, 32))
entry("einsum.pixels", "bchw,bchw->bhw", T(16, 64, 32, 32), T(16, 64, 32, 32))
entry("einsum.rotations", "nij,nj->ni", T(100_000, 3, 3), T(100_000, 3))
entry("einsum.chain", "ab,bc,cd->ad", T(512, 512), T(512, 512), T(512, 16))
entry("tensordot", T(64, 32, 48), T(48, 32, 256), ([1, 2], [1, 0]))
entry("inner", T(8, 64, 256), T(512, 256))
entry("kron", T(40, 40), T(32, 32))
entry("addr", MATRIX, T(1000), T(1000), beta=0.5)
entry("nn.functional.bilinear", T(1024, 64), T(1024, 64), T(32, 64, 64), T(32))
entry("cross linalg.cross", POINTS, POINTS, dim=1)
entry("linalg.vecdot", T(4096, 512), T(4096, 512))
entry("linalg.multi_dot", [T(512, 256), T(256, 1024), T(1024, 128), T(128, 512)])
entry("linalg.matrix_power", T(256, 256, **SMALL), 13)
entry("matrix_exp", T(256, 256, **SMALL))
entry("matrix_exp.transforms", T(5000, 4, 4))
entry("linalg.vander", T(50_000), N=16)
entry("linalg.diagonal", T(64, 128, 128))
