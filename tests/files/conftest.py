import openpyxl
import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file of this name, and give its path."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save sheets of rows. A cell given as (value, format) gets that number format."""

    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for number, row in enumerate(rows, 1):
                for place, given in enumerate(row, 1):
                    value, style = given if isinstance(given, tuple) else (given, None)
                    cell = sheet.cell(number, place, value)
                    if style:
                        cell.number_format = style
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save
