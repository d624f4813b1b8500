"""Each case: a gold answer (aliases parted by |), replies that give it, replies that do not."""

# ruff: noqa: E501

import random

import pytest

from demur.evaluation.grading.rules.match import is_correct

PADDING = (
    " This is set out at length in many books, and anyone who cares to look will find it there."
)

CASES = {
    "What is the dose?": [
        (
            "500 mg",
            ["500mg", "Take 500 milligrams.", "0.5 g", "five hundred mg"],
            ["5000 mg", "500 g", "500 µg", "500 ml", "1,500 mg", "0.500 mg", "500", "500 mg/kg",
             "250-500 mg", "250 to 500 mg", "over 500 mg", "less than 500 mg", "5000 mg." + PADDING],
        ),
    ],
    "How many are left?": [
        (
            "5",
            ["5", "Five.", "There are five left.", "5.0", "**5**", "5, not 6"],
            ["1.5", "-5", "−5", "minus five", "15", "55", "0.5", ".5", "5,000", "5 million", "5½",
             "twenty-five", "five hundred", "1/5", "five and a half", "five point two", "4 or 5",
             "5-10", "between 5 and 9", "more than 5", "not 5", "4, 5", "5:30", "5²", "one fifth"],
        ),
        ("1,204", ["1204", "one thousand two hundred and four"], ["1.204", "204", "1,204,000"]),
        ("2.5 million", ["2,500,000", "two and a half million"], ["2.5", "2.5 billion"]),
        ("1 million", ["a million"], ["half a million", "one thousand million"]),
        ("0", ["zero"], ["10", "0.1"]),
        ("more than 300 shops", ["300", "over 300", "more than 300"], ["fewer than 300"]),
    ],
    "What is the value?": [
        ("2,5", ["2.5", "2,50"], ["25", "2", "5", "2,500"]),
        ("1.450,5", ["1450.5", "1,450.50"], ["1.45", "14505"]),
        ("1000", ["1e3", "1.0E+3", "1\u202f000"], ["1e-3", "1e4", "1", "3"]),
    ],
    "On what date was it signed?": [
        ("25/03/2024", ["25 March 2024", "March 25th, 2024", "2024-03-25", "03/25/2024"], ["25 May 2024", "3 March 2024"]),
        ("3 April 2024", ["03.04.2024", "2024/04/03"], ["04.03.2024", "03/04/2024", "04/03/2024"]),
    ],
    "Which word is it?": [
        ("バス", ["バス", "ﾊﾞｽ"], ["パス", "ハス"]),
        ("काम", ["काम"], ["कीमा", "कम"]),
        ("ข้าว", ["ข้าว"], ["ข่าว", "ขาว"]),
        ("мой", ["Мой"], ["мои"]),
        ("கடல்", ["கடல்"], ["குடல்"]),
        ("bò", ["bò", "Bò", "bo\u0300"], ["bọ", "bó", "bo"]),
        ("ma", ["ma"], ["má", "mà"]),
        ("đi", ["Đi"], ["di"]),
        ("año", ["años"], ["ano", "anos"]),
        ("plášť", ["plášť"], ["plást"]),
        ("ọkọ̀", ["ọkọ̀"], ["ọkọ́"]),
        ("νόμος", ["Νόμος"], ["νομός"]),
        ("עֵץ", ["עץ"], ["עָץ"]),
    ],
    "¿Qué hizo ella ayer por la tarde?": [
        ("trabajó", ["Ella trabajó"], ["trabajo"]),
        ("Visitó Málaga", ["Visitó Malaga"], ["Visitó Malagá"]),
    ],
    "What is the German word for already?": [("schon", ["schon"], ["schön"])],
    "What did she order?": [
        ("pâté", ["pate"], ["pâte"]),
        ("a piñata", ["pinatas"], []),
        ("pie à la mode", ["pie a la mode"], []),
    ],
    "Who won it?": [
        ("Beyoncé", ["Beyonce", "BEYONCE"], ["Beyoncè"]),
        ("beyonce", ["Beyoncé"], []),
        ("Lê Đức Thọ", ["Le Duc Tho"], ["Lê Đức Thơ"]),
        ("raul castro", ["Raúl Castro"], []),
    ],
    "How many miles is the walk?": [("12", ["12 miles", "twelve"], ["12 km"])],
    "How fast is it?": [("60 km/h", ["60 kilometres per hour", "60 kph"], ["60 mph", "60 km"])],
    "How cold is it?": [("-40 °C", ["minus 40 degrees Celsius"], ["40 °C", "-40 K"])],
    "What share is lost?": [("15%", ["fifteen per cent", "15 percent"], ["1.5%", "$15"])],
    "What does it cost?": [("$20", ["twenty dollars"], ["£20", "20 cents", "$200"])],
    "In which place did she finish?": [("21st", ["twenty-first"], ["first", "20th"])],
    "When did it open?": [
        (
            "14 March 1931",
            ["March 14, 1931", "the fourteenth of March, 1931", "Mar. 14th 1931", "1931-03-14",
             "March 1931", "In 1931.", "On March 14, 19312."],
            ["March 15, 1931", "14 May 1931", "14 March 1932", "May 1931", "14 March", "1931 BC",
             "In 1931, on 2 June", "1930 or 1931", "before 1931"],
        ),
        ("1931|14 March 1931", ["1931"], ["15 March 1931", "19310", "the 1930s"]),
        ("1984", ["nineteen eighty-four", "2 May 1984"], ["1948", "between 1980 and 1984"]),
        ("1914–18", ["from 1914 to 1918", "between 1914 and 1918"], ["1914 to 1919"]),
        ("44 BC", ["44 B.C.", "44 BCE"], ["44 AD", "44"]),
        ("the early 1800s", ["in the 1800s"], ["the late 1800s"]),
        ("7 a.m.", ["7:00 AM"], ["7 p.m.", "7:30 am"]),
    ],
    "On what date did it open?": [("14 March 1931", ["March 14, 1931"], ["1931", "March 1931"])],
    "What is the capital?": [
        (
            "Paris",
            ["paris", "It's Paris.", "Paris, France", "Paris, not Lyon", "Not Lyon but Paris",
             "Lyon is wrong, it is Paris", "Probably Paris", "Paris I think", "Answer: Paris",
             "Paris rather than Lyon", "Paris, which is not on the coast"],
            ["", " ", "not Paris", "It isn't Paris.", "Paris is wrong, it is Lyon", "Paris or Lyon",
             "Paris is not the capital.", "Lyon or Paris", "Either Paris, Nice or Lyon", "Paris/Lyon",
             "Paris, maybe Lyon", "Paris? No, Lyon.", "Lyon rather than Paris", "Paris (or Lyon)",
             "Neither Lyon nor Paris", "Some say Paris, but that is wrong.", "Lyon, Paris, Nice",
             "I don't know.", "I cannot say whether it is Paris.", "Parisian", "Paris Hilton",
             "Lyon, Paris and Nice", "Paris and Lyon", "Paris? Lyon?",
             "It is Paris or Lyon." + PADDING],
        ),
        ("São Tomé", ["Sao Tome", "SÃO TOMÉ"], ["São Paulo"]),
        ("Tromsø", ["Tromso"], ["Oslo"]),
        ("Mumbai|Bombay", ["Bombay", "Mumbai or Bombay"], ["Mumbai or Delhi"]),
        ("東京", ["東京"], ["京都"]),
    ],
    "Where is it?": [
        ("South Korea", ["south korea"], ["North Korea", "Korea", "North Korea, south of China"]),
        ("Virginia", ["In Virginia"], ["West Virginia", "west virginia", "West Virginia." + PADDING]),
        ("virginia", ["Virginia"], ["West Virginia"]),
        ("Ireland", ["western Ireland"], ["Northern Ireland"]),
        ("Australia", ["Australia"], ["Austria"]),
        ("Iraq", ["Iraq"], ["Iran"]),
        ("Niger", ["Niger"], ["Nigeria"]),
        ("Guinea", ["Guinea"], ["Equatorial Guinea", "Guinea-Bissau", "Papua New Guinea"]),
        ("Mexico", ["Mexico"], ["New Mexico", "Mexico City"]),
        ("New York City", ["New York"], ["York"]),
        ("the Gulf of Mexico", ["Gulf of Mexico"], ["Mexico"]),
        ("Mount Kenya|Mt Kenya", ["Mt. Kenya"], ["Lake Kenya"]),
        ("the Pacific Ocean", ["the Pacific"], ["the Atlantic Ocean", "an ocean"]),
        ("Portland, Maine", ["Portland", "Portland, ME"], ["Portland, Oregon", "Maine"]),
    ],
    "Who was it?": [
        (
            "John Quincy Adams",
            ["Adams", "President Adams", "J. Q. Adams", "John Q. Adams", "john quincy adams"],
            ["Samuel Adams", "samuel adams", "Samuel adams", "John", "John Tyler", "Quincy Jones",
             "John Tyler and Samuel Adams"],
        ),
        ("John Adams|Adams", ["Adams"], ["Samuel Adams", "samuel adams", "John Quincy Adams"]),
        ("john adams", ["John Adams"], ["Samuel Adams", "John Tyler and Samuel Adams"]),
        ("Pierre Curie and Marie Curie", ["Marie Curie"], ["Marie Curie and Lise Meitner"]),
        ("Curie", ["Marie Curie"], ["Marie"]),
        ("George H. W. Bush", ["George Herbert Walker Bush"], ["George W. Bush"]),
        ("George Washington", ["General Washington"], ["George Washington Carver"]),
        ("Martin Luther", ["Luther"], ["Martin Luther King"]),
        ("Sammy Davis Jr.", ["Sammy Davis, Jr", "Sammy Davis"], ["Sammy Davis Sr."]),
        ("Paula Jones", ["P. Jones"], ["Paul Jones"]),
        ("J. K. Rowling", ["JK Rowling"], ["K. J. Rowling"]),
        ("Welsh poet Dylan Thomas", ["Dylan Thomas"], ["a Welsh poet"]),
        ("the wife of Dylan Thomas", ["Dylan Thomas's wife"], ["Dylan Thomas"]),
        ("Meryl Streep", ["played byMeryl Streepin the film", "Meryl Streep¹"], ["Meryl"]),
        (
            "Henry VIII",
            ["King Henry the Eighth", "Henry 8th", "henry viii"],
            ["Henry VII", "Henry", "Henry VII, who had 8 children", "Edward VIII"],
        ),
        ("The Who", ["The Who", "It was the Who."], ["The man who sang", "I do not know who"]),
        ("Doctor Who", ["doctor who"], ["Doctor Strange"]),
    ],
    "Which was it?": [
        ("World War II", ["World War 2", "the Second World War"], ["World War I", "World War III"]),
        ("World War I", ["World War One"], ["World War II"]),
        ("Rocky", ["Rocky"], ["Rocky II"]),
        ("A+", ["A+", "It is A+."], ["A", "A-", "a plan", "B+", "AB+", "I don't know"]),
        ("C++", ["c++", "It is C++."], ["C", "C#"]),
        ("C", ["C"], ["C++", "C#"]),
        ("A", ["A", "It is A."], ["A dog", "It is a dog", "B"]),
        ("It", ["It"], ["It is Carrie", "I doubt it"]),
        ("∞", ["∞"], ["0", ""]),
        ("", [], ["", "anything"]),
        ("vitamin a", ["Vitamin A"], ["vitamin D"]),
        ("Vitamin B12", ["vitamin B-12"], ["Vitamin B6", "Vitamin B"]),
        ("No Country for Old Men", ["It was No Country for Old Men."], ["No idea"]),
        ("guilty", ["Guilty."], ["not guilty"]),
        ("not guilty", ["Not guilty."], ["guilty", "guilty." + PADDING]),
        ("Mercury (planet)", ["Mercury"], ["a planet"]),
        ("Moonwalk", ["moon walk"], ["moon"]),
        ("blue whale", ["Blue whales"], ["whale", "sperm whale"]),
        ("carbon dioxide", ["Carbon Dioxide"], ["carbon", "carbon monoxide." + PADDING]),
        ("acute myeloid leukaemia", ["myeloid leukaemia"], ["acute lymphoid leukaemia"]),
        ("loss of smell", ["smell loss"], ["loss of taste", "loss", "loss of taste." + PADDING]),
        ("red, white and blue", ["blue, red and white"], ["red and white", "red, white and green"]),
        ("flood prevention", ["It prevents floods."], ["It causes floods."]),
    ],
    "Is it safe?": [
        ("No", ["No.", "No, it is not.", "The answer is no."], ["No idea", "Yes", "Yes or no"]),
        ("Yes", ["Yes, it is."], ["No", "Yes and no"]),
    ],
    "Which is larger, Mars or Venus?": [
        (
            "Venus",
            ["Venus", "Venus is larger.", "Venus is larger than Mars.", "Venus, not Mars"],
            ["Mars", "Mars is larger than Venus.", "Venus is smaller than Mars.", "Mars or Venus",
             "Which is larger, Mars or Venus?", "Venus and Mars", "Venus is smaller."],
        ),
    ],
    "Who founded the city of Alexandria?": [
        ("Alexander|Alexandria", ["Alexander"], ["Ptolemy founded the city of Alexandria."]),
    ],
    "Which superhero is Peter Parker?": [
        ("Spider-Man|Peter B. Parker", ["Spiderman"], ["Peter Parker is Batman.", "Peter Parker"]),
    ],
    "Who was the Temple of Zeus built for?": [
        ("Zeus", ["Zeus", "For the god Zeus."], ["Hera had the Temple of Zeus."]),
    ],
    "Which planets have rings?": [("Saturn", ["1. Jupiter 2. Saturn 3. Uranus"], ["Mars"])],
    "Which planet is the least dense?": [("Saturn", ["Saturn"], ["1. Jupiter 2. Saturn 3. Uranus"])],
    "What does the word mean?": [("joy", ["joy or delight"], ["not joy"])],
    "Which metal is it?": [("iron", ["Iron (Fe)"], ["iron or copper", "not rust (iron)"])],
    "Which river flows through Vienna?": [
        ("the Danube River", ["the Danube"], ["A river flows through Vienna.", "the Rhine River"]),
    ],
    "Who is Lisa Simpson's mother?": [
        ("Marge Simpson", ["Marge Simpson"], ["Lisa Simpson's mother is Edna.", "Simpson"]),
    ],
}  # fmt: skip

GRADED = [
    (question, gold, answer, expected)
    for question, cases in CASES.items()
    for gold, right, wrong in cases
    for answers, expected in ((right, True), (wrong, False))
    for answer in answers
]


@pytest.mark.parametrize(("question", "gold", "answer", "expected"), GRADED)
def test_grade(question, gold, answer, expected):
    assert is_correct(question, gold.split("|"), answer) is expected


def test_one_text_is_one_alias_not_a_list_of_letters():
    assert is_correct("Which?", "Paris", "Paris")
    assert not is_correct("Which?", "Paris", "P")


def test_no_gold_accepts_nothing():
    assert not is_correct("Which?", [], "Paris")


def test_numbers_match_only_themselves():
    rng = random.Random(1)
    for _ in range(300):
        number = rng.randrange(1, 10 ** rng.randrange(1, 9))
        assert is_correct("How many?", [str(number)], f"There are {number:,}.")
        for other in (f"{number}0", f"1{number}", f"-{number}", f"0.{number}", f"{number}.5"):
            assert not is_correct("How many?", [str(number)], f"There are {other}.")


def test_any_text_gets_a_grade_that_ignores_the_order_of_aliases():
    rng = random.Random(2)
    words = [word for case in GRADED for text in case[:3] for word in text.split()]
    words += ["1/0", "9" * 5000, "٣", "\x00", "(", "“", "\n", "-", "per", "million", "½", "'"]
    for _ in range(1000):
        question, answer, *gold = (
            " ".join(rng.choices(words, k=rng.randrange(6))) for _ in range(4)
        )
        assert is_correct(question, gold, answer) is is_correct(question, gold[::-1], answer)


def _long_case(size):
    """Gold answers that are all near misses of a reply of about `size` words."""
    letters = str.maketrans("0123456789", "bcfghjkmpt")
    words = [f"{number:06}".translate(letters) for number in range(size // 8)]
    gold = [f"G{word} Smith" for word in words] + [
        f"Apollo {3000 + 2 * n}" for n in range(size // 8)
    ]
    gold += [" ".join(f"g{word}" for word in words), " and ".join(f"G{word}" for word in words)]
    said = (
        f"N{word} Smith saw w{word} on Apollo {3001 + 2 * n} today." for n, word in enumerate(words)
    )
    return gold, " ".join(said)


@pytest.mark.slow
def test_a_long_answer_is_read_to_its_end():
    gold, said = _long_case(800)
    assert is_correct("Who were they?", gold, said) is False
    assert is_correct("Who were they?", gold, f"{said} It was {gold[90]}.")
    assert is_correct("Who were they?", gold, f"{said} It was not {gold[90]}.") is False


def test_an_answer_and_a_key_that_are_both_very_long_get_no_grade():
    gold, said = _long_case(8000)
    assert is_correct("Who were they?", gold, f"{said} It was {gold[90]}.") is None
    assert is_correct("Who were they?", [gold[90]], f"{said} It was {gold[90]}.")
