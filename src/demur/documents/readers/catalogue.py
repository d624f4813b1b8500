"""Which formats are read, and by which reader."""

from importlib import import_module
from pathlib import PurePath

from demur.documents.document import Document, UnreadableDocument
from demur.documents.readers.limits import MAX_CHARACTERS, check_limit, check_size
from demur.errors import InputError, require_extra
from demur.stored import is_out_of_memory, out_of_memory

# The module, its function, and the libraries that it needs. Each loads only when it is used.
_READERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([".txt", ".text", ".rst"], ("text", "read_text")),
    **dict.fromkeys([".md", ".markdown", ".mdx"], ("text", "read_markdown")),
    **dict.fromkeys([".html", ".htm", ".xhtml"], ("html", "read_html", "lxml")),
    ".pdf": ("pdf.reader", "read_pdf", "pypdfium2"),
    ".docx": ("word.reader", "read_word", "docx", "lxml"),
}
SUFFIXES = frozenset(_READERS)

_SAVE_AS = {
    ".docx or PDF": ".doc .docm .dot .dotx .rtf .odt .pages .wpd",
    "PDF": ".ppt .pptx .odp .epub .mobi .xps .one .tex .ps .djvu",
    "HTML or PDF": ".xls .xlsx .xlsm .ods .numbers .csv .tsv .eml .msg .mht .mhtml .chm .adoc",
}


def read_document(name: str, data: bytes) -> Document:
    """Given enough memory, this raises nothing but `UnreadableDocument`, whatever the bytes."""
    if (suffix := _suffix(name)) not in _READERS:
        raise UnreadableDocument(
            unread_format(name) or "its format is not read; save it as PDF, .docx, HTML or text"
        )
    check_size(len(data))
    module, function, *libraries = _READERS[suffix]
    try:
        require_extra("docs", *libraries)
        read = getattr(import_module(f"{__package__}.{module}"), function)
    except InputError as error:
        raise UnreadableDocument(str(error)) from error
    except ImportError as error:
        raise UnreadableDocument(
            f"{libraries[0]} cannot be loaded; install the extra 'docs' again"
        ) from error
    try:
        document: Document = read(data)
    except UnreadableDocument:
        raise
    except Exception as error:  # the libraries pass on whatever a damaged part makes them trip over
        if is_out_of_memory(error):
            raise out_of_memory(name) from error
        raise UnreadableDocument(
            f"it is damaged or not a {suffix} file; open it and save it again"
        ) from error
    check_limit(
        sum(len(page.text) for page in document.pages), MAX_CHARACTERS, "characters of text"
    )
    return document


def unread_format(name: str) -> str | None:
    """Why a document is passed over. None if it is read, or is no document, such as a picture."""
    suffix = _suffix(name)
    for remedy, suffixes in _SAVE_AS.items():
        if suffix in suffixes.split():
            return f"{suffix} files are not read; save it as {remedy}"
    return None


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()
