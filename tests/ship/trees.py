import os

ODD_NAMES = ("a b.txt", "-rf", ":(top)*", 'qu"ote', "new\nline", "naïve/日本.txt", os.fsdecode(b"latin\xe9"))


def state_of(folder):
    """Every file's mode and content, or a link's target."""
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else (path.stat().st_mode & 0o100, path.read_bytes())
        )
        for path in folder.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }
