"""Checkpoints that are spelled out in pickle's instructions."""

import io
import zipfile


def archive(pickled, data=bytes(16), compression=zipfile.ZIP_STORED, **more):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as out:
        for name, content in {"data.pkl": pickled, "data/0": data, **more}.items():
            out.writestr(f"archive/{name}", content)
    return file.getvalue()


def numbers(*values):
    return b"(" + b"".join([b"I%d\n" % each for each in values]) + b"t"


def storage(count=4, kind=b"Float", key=b"0"):
    return b"(Vstorage\nctorch\n%sStorage\nV%s\nVcpu\nI%d\ntQ" % (kind, key, count)


def tensor(size=(4,), stride=(1,), offset=0, on=None):
    view = b"I%d\n" % offset + numbers(*size) + numbers(*stride)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + (on or storage()) + view + b"\x89NtR"


def sparse(indices, size):
    start = b"ctorch._utils\n_rebuild_sparse_tensor\n(ctorch.serialization\n_get_layout\nVtorch.sparse_coo\n\x85R("
    parts = [tensor(size, (0,) * len(size), on=storage(2, b"Long")) for size in (indices, indices[1:])]
    return start + b"".join(parts) + numbers(size) + b"ttR"
