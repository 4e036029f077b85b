"""Writing and reading the files of a test."""


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_files(directory):
    """Returns the content of every file under `directory`, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def read_png_files(directory):
    files = read_files(directory)
    return {name: content for name, content in files.items() if name.endswith(".png")}
