"""What a page draws besides its text: lines through words, tick boxes, pictures and fields."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from demur.documents.readers.markdown import GAP, PICTURE
from demur.documents.readers.symbols import BOXES

BLANK = "____"
# TeX's large root has no name. Both hang from their baseline, so a bar above does not strike them.
ROOTS = ("√", GAP)
_PIXELS = 1_200
_NOT_SHOWN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW


class Box(NamedTuple):
    """In points from the bottom left, as the file gives it."""

    left: float
    bottom: float
    right: float
    top: float

    def holds(self, other: "Box") -> bool:
        x, y = (other.left + other.right) / 2, (other.bottom + other.top) / 2
        return self.left <= x <= self.right and self.bottom <= y <= self.top


class Drawn:
    def __init__(self, page: Any) -> None:
        page.set_rotation(0)
        self.crop = Box(*page.get_bbox())
        self._scale = _PIXELS / max(page.get_size())
        self._image = page.render(self._scale, grayscale=True, may_draw_forms=False)
        self._pixels = bytes(self._image.buffer)
        # Straight lines, and the words for what is as small as a letter or is filled in.
        self.lines: list[Box] = []
        self.marks: dict[Box, str] = {}
        # Of the page: the share that images cover, and how many shapes it has.
        self.pictured = self.shapes = 0.0
        for at in range(pdfium.FPDFPage_GetAnnotCount(page)):
            self._annotation(note := pdfium.FPDFPage_GetAnnot(page, at), page.formenv)
            pdfium.FPDFPage_CloseAnnot(note)
        # Opaque patches, and for each piece of text how many of them were drawn before it.
        self._patches: list[Box] = []
        self._layers: dict[bytes, int] = {}
        for one in page.get_objects():
            if one.type == pdfium.FPDF_PAGEOBJ_TEXT:
                self._layers[bytes(one.raw)] = len(self._patches)
            elif one.type in (pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_IMAGE):
                self._shape(one)

    def _shades(self, box: Box, margin: float = 0) -> bytes:
        """Its pixels, from 0 for black. `margin` is the share that is left out at each edge."""
        left, right = ((x - self.crop.left) * self._scale for x in (box.left, box.right))
        top, bottom = ((self.crop.top - y) * self._scale for y in (box.top, box.bottom))
        inset, stride = margin * (right - left), self._image.stride
        first, last = max(round(left + inset), 0), min(round(right - inset), self._image.width)
        rows = range(max(round(top + inset), 0), min(round(bottom - inset), self._image.height))
        return b"".join(self._pixels[row * stride + first : row * stride + last] for row in rows)

    def as_seen(self, word: str, piece: bytes, box: Box, baseline: float, size: float) -> str:
        """Nothing if it is cropped or struck out. A gap if it is covered or partly struck."""
        struck = sum(
            max(min(line.right, box.right) - max(line.left, box.left), 0)
            for line in self.lines
            if word.strip() not in ROOTS
            and 0.12 < ((line.bottom + line.top) / 2 - baseline) / size < 0.55
            and line.top - line.bottom < min(2 * size, line.right - line.left)
        ) / max(box.right - box.left, 1)
        # A scan's text is invisible, and the machine may lack the font for another script.
        shades = self._shades(box) if re.search("[!-~]", word) and self.pictured < 0.5 else b""
        is_blank = bool(shades) and shades.count(shades[0]) == len(shades)
        is_blank |= any(one.holds(box) for one in self._patches[self._layers.get(piece, 0) :])
        if not self.crop.holds(box) or 0.6 < struck < 2.5:
            return ""
        return f" {GAP}" if is_blank or struck > 0.25 else word

    def _shape(self, shape: Any) -> None:
        if not self.crop.holds(box := _on_the_page(shape, shape.get_bounds())):
            return
        width, height = box.right - box.left, box.top - box.bottom
        steps = pdfium.FPDFPath_CountSegments(shape)
        self.shapes += 1
        if shape.type == pdfium.FPDF_PAGEOBJ_IMAGE:
            self.pictured += width * height * self._scale**2 / len(self._pixels)
        elif steps < 6 and 4 < height < 50 and _is_opaque(shape):
            self._patches.append(box)
        if min(height, width) < 3.5:
            self.lines.append(box)
        elif steps == 2 or (steps < 200 and width > 40):
            self.lines += (_on_the_page(shape, one) for one in _strokes(shape, steps))
        elif 6 < height < 20 and 5 < width < 40 and not any(one.holds(box) for one in self.marks):
            inside = self._shades(box, 0.28) or b"\0"
            is_box = abs(width - height) < 1 and steps > 3 and max(inside) > 200
            self.marks[box] = BOXES[min(inside) < 170] if is_box else PICTURE.strip()

    def _annotation(self, note: Any, form: Any) -> None:
        pdfium.FPDFAnnot_GetRect(note, place := pdfium.FS_RECTF())
        box = Box(place.left, place.bottom, place.right, place.top)
        if pdfium.FPDFAnnot_GetFlags(note) & _NOT_SHOWN or not self.crop.holds(box):
            return
        if (kind := pdfium.FPDFAnnot_GetSubtype(note)) == pdfium.FPDF_ANNOT_STRIKEOUT:
            corners = pdfium.FS_QUADPOINTSF(x1=box.left, y1=box.top, x2=box.right, y3=box.bottom)
            for at in range(pdfium.FPDFAnnot_CountAttachmentPoints(note) or 1):
                pdfium.FPDFAnnot_GetAttachmentPoints(note, at, corners)
                y = (corners.y1 + corners.y3) / 2
                self.lines.append(Box(corners.x1, y, corners.x2, y))
        elif kind in (pdfium.FPDF_ANNOT_LINE, pdfium.FPDF_ANNOT_INK) and box.top - box.bottom < 9:
            self.lines.append(box)
        elif kind == pdfium.FPDF_ANNOT_FREETEXT:
            self.marks[box] = _text(pdfium.FPDFAnnot_GetStringValue, note, b"Contents")
        elif kind == pdfium.FPDF_ANNOT_WIDGET:
            state = _text(pdfium.FPDFAnnot_GetStringValue, note, b"AS")
            value = _text(pdfium.FPDFAnnot_GetFormFieldValue, form, note)
            self.marks[box] = BOXES[state != "Off"] if state else value or BLANK


def _text(get: Any, *of: Any) -> str:
    size = get(*of, None, 0)
    get(*of, text := (ctypes.c_ushort * (size // 2))(), size)
    return " ".join(bytes(text)[:-2].decode("utf-16-le", "replace").split())


def _is_opaque(path: Any) -> bool:
    pdfium.FPDFPath_GetDrawMode(path, filling := ctypes.c_int(), ctypes.c_int())
    return bool(filling) and not pdfium.FPDFPageObj_HasTransparency(path)


def _strokes(path: Any, steps: int) -> Iterator[Any]:
    """The bounds of each line in a path that is a mere set of lines."""
    x, y = (ctypes.c_float(), ctypes.c_float()), (ctypes.c_float(), ctypes.c_float())
    for at in range(0, steps - 1, 2):
        for end, kind in enumerate([pdfium.FPDF_SEGMENT_MOVETO, pdfium.FPDF_SEGMENT_LINETO]):
            step = pdfium.FPDFPath_GetPathSegment(path, at + end)
            if pdfium.FPDFPathSegment_GetType(step) != kind:
                return
            pdfium.FPDFPathSegment_GetPoint(step, x[end], y[end])
        yield path.get_matrix().on_rect(x[0].value, y[0].value, x[1].value, y[1].value)


def _on_the_page(shape: Any, corners: Any) -> Box:
    while shape := shape.container:
        corners = shape.get_matrix().on_rect(*corners)
    return Box(*corners)
