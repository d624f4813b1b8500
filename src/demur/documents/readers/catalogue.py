"""Which formats are read, and by which reader."""

from pkgutil import resolve_name

from demur.documents.document import Document, UnreadableDocument
from demur.documents.readers.limits import Allowance
from demur.errors import InputError, require_extra
from demur.stored import is_out_of_memory, out_of_memory

# The function, and any library that it needs. Each loads only when it is used.
_READERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([".txt", ".text", ".rst"], ("text:read_text",)),
    **dict.fromkeys([".md", ".markdown", ".mdx"], ("text:read_markdown",)),
    **dict.fromkeys([".html", ".htm", ".xhtml"], ("html:read_html", "lxml")),
    ".pdf": ("pdf.reader:read_pdf", "pypdfium2"),
    ".docx": ("word.reader:read_word", "lxml"),
}
SUFFIXES = frozenset(_READERS)

_SAVE_AS = {
    ".docx or PDF": ".doc .docm .dot .dotx .rtf .odt .pages .wpd",
    "PDF": ".ppt .pptx .odp .epub .mobi .xps .one .tex .ps .djvu",
    "HTML or PDF": ".xls .xlsx .xlsm .ods .numbers .csv .tsv .eml .msg .mht .mhtml .chm .adoc",
}


def read_document(name: str, data: bytes) -> Document:
    """`name` ends in one of `SUFFIXES`. No bytes make it raise more than `UnreadableDocument`."""
    function, *libraries = _READERS[suffix := suffix_of(name)]
    try:
        require_extra("docs", *libraries)
        document: Document = resolve_name(f"{__package__}.{function}")(data)
    except (UnreadableDocument, InputError, ImportError) as error:
        raise UnreadableDocument(str(error)) from error
    except Exception as error:  # the libraries pass on whatever a damaged part makes them trip over
        if is_out_of_memory(error):
            raise out_of_memory(name) from error
        raise UnreadableDocument(
            f"it is damaged or not a {suffix} file; open it and save it again"
        ) from error
    Allowance().spend(sum(len(page.text) for page in document.pages))
    return document


def unread_format(name: str) -> str | None:
    """Why a document is passed over. None if it is read, or is no document, such as a picture."""
    for remedy, suffixes in _SAVE_AS.items():
        if suffix_of(name) in suffixes.split():
            return f"{suffix_of(name)} files are not read; save it as {remedy}"
    return None


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()
