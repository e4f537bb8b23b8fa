"""`rewardlang lsp`, through pygls's client. In a text, `|` is the cursor."""

import asyncio
import itertools
import re
import sysconfig
from pathlib import Path

import psutil
import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from rewardlang.lsp.glossary import GLOSSARY
from rewardlang.semantics.functions import BUILT_IN_FUNCTIONS

# Writes to standard output as Python and as C do, once imported and once made.
NOISY = """
import os, gymnasium

def shout():
    print("Content-Length: 3\\r\\n\\r\\n", flush=True)
    os.write(1, b"Content-Length: 5\\r\\n\\r\\n")

class Noisy(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(depth=gymnasium.spaces.Box(-3, 7, ()))

    def __init__(self):
        shout()

shout()
gymnasium.register("Noisy-v0", Noisy)
"""
TRAP = "open(__file__ + '.ran', 'w').close()"
FILES = {
    "plugins/noisy.py": NOISY,
    "trap.py": TRAP,
    "typer.py": TRAP,
    "top.reward": "param gain = 2",
    "my specs/parts.reward": "\ufeff# Twice x.\r\ndef double(x) = 2 * x\r\nlet e\u0301 = 1",
    "my specs/wrong.reward": "let a = 1\nlet b = nothing",
    "my specs/outer.reward": 'import "wrong.reward"',
    "my specs/room.map": "####\n#SG#\n####",
    "my specs/torn.map": "####\n#S\n####",
}
ROBOT = """\
input q: vector(hip, knee) in [-1, 2]
input turn: quaternion(wxyz)
input lane: enum(left, right)
input cars: table[3] {
    speed: number in [0, 30]  # m/s
    light: enum(red, green)
}
param gain = 2 in [0, 5]
group drive weight 3 {
    term fast weight gain = cars[0].speed
    term bent = q.hip
}
"""
EPIDEMIC = "world epidemic\n"
STATES = {"susceptible", "infected", "recovered", "dead"}


def lines_of(text):
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)


def position(text, offset):
    *above, line = re.split(r"\r\n|\r|\n", text[:offset])
    return types.Position(len(above), len(line.encode("utf-16-le")) // 2)


def offset(text, at):
    lines = lines_of(text)
    start = lines[at.line].encode("utf-16-le")[: 2 * at.character].decode("utf-16-le")
    return len("".join(lines[: at.line]) + start)


def covered(text, place):
    return text[offset(text, place.start) : offset(text, place.end)]


def edited(text, edit):
    start, end = offset(text, edit.range.start), offset(text, edit.range.end)
    return text[:start] + edit.new_text + text[end:]


class Editor:
    def __init__(self, folder):
        self.folder, self.run = folder, asyncio.new_event_loop().run_until_complete
        self.client, self.published, self.failures = LanguageClient("tests", "1"), [], []
        self.uri, self._numbers = None, itertools.count(1)
        self.client.report_server_error = lambda error, _: self.failures.append(error)
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda p: self.failures.append(p))
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.append(params)
        )
        program = Path(sysconfig.get_path("scripts"), "rewardlang")
        words = ("--import", "plugins/noisy.py", "lsp")
        self.run(self.client.start_io(str(program), *words, cwd=folder))
        self.process = psutil.Process(self.client._server.pid)
        hello = types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri())
        self.ask("initialize", hello)

    def wait(self, work):
        return self.run(asyncio.wait_for(work, 120))

    def ask(self, method, params):
        async def asking():
            return await getattr(self.client, f"{method}_async")(params)

        return self.wait(asking())

    @property
    def file(self):
        return types.TextDocumentIdentifier(self.uri)

    def open(self, text, uri=None):
        """In place of the file that was open. None of them is ever saved."""
        if self.uri:
            self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.file))
        self.version = next(self._numbers)
        self.uri = uri or (self.folder / "my specs" / f"{self.version}.reward").as_uri()
        item = types.TextDocumentItem(self.uri, "reward", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return self

    def type(self, text):
        self.version = next(self._numbers)
        file = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(file, [change]))
        return self

    def diagnostics(self):
        """The next that are published for the text as it stands."""

        async def waiting():
            while not (found := [p for p in self.published if p.version == self.version]):
                await asyncio.sleep(0.01)
            self.published.remove(found[0])
            return list(found[0].diagnostics)

        return self.wait(waiting())

    def at(self, method, kind, marked):
        self.open(marked.replace("|", ""))
        return self.ask(method, kind(self.file, position(marked, marked.index("|"))))

    def complete(self, marked):
        items = self.at("text_document_completion", types.CompletionParams, marked)
        return {item.label: item for item in items}

    def hover(self, marked):
        found = self.at("text_document_hover", types.HoverParams, marked)
        return found and found.contents.value

    def fixes(self, text):
        whole = types.Range(types.Position(0, 0), position(text, len(text)))
        params = types.CodeActionParams(self.file, whole, types.CodeActionContext([]))
        actions = self.ask("text_document_code_action", params)
        return [edited(text, *action.edit.changes[self.uri]) for action in actions]

    def format(self, text):
        params = types.DocumentFormattingParams(
            self.open(text).file, types.FormattingOptions(4, True)
        )
        return self.ask("text_document_formatting", params)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
    editor = Editor(folder)
    children = []
    try:
        yield editor
        children = editor.process.children()
        editor.ask("shutdown", None)
        editor.client.exit(None)
        editor.wait(editor.client.stop())
    finally:
        if editor.client._server.returncode is None:
            editor.process.kill()
    assert b"Traceback" not in editor.run(editor.client._server.stderr.read())
    assert (editor.client._server.returncode, editor.failures) == (0, [])
    assert not any(child.is_running() for child in children)


def test_errors_and_warnings_follow_the_typing(editor):
    text = "input x: number in [0, 1]\nparam spare = 1\nterm a = y"
    [error] = editor.open(text).diagnostics()
    assert (error.code, covered(text, error.range)) == ("unknown-name", "y")
    assert error.severity == types.DiagnosticSeverity.Error
    assert editor.type(text[:-1] + "x").diagnostics() == []
    [warning] = editor.diagnostics()
    assert (warning.code, covered(text, warning.range)) == ("unused", "spare")
    assert warning.severity == types.DiagnosticSeverity.Warning

    uri = editor.uri
    editor.hover("|")
    assert [list(p.diagnostics) for p in editor.published if p.uri == uri] == [[]]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("above", ["", "# \u2028 \f 😀\n"])
def test_positions_count_utf16_in_the_text_as_it_is_held(editor, above, line_end):
    line = 'input q: vector("😀", "e\u0301", knee) in [0, tope\u0301]\n'
    text = "\ufeff" + (above + line).replace("\n", line_end)
    [error] = editor.open(text).diagnostics()
    assert covered(text, error.range) == "tope\u0301"

    text = text.replace("tope\u0301", "1") + 'term a = q["😀"] + q["e\u0301"] + q.k|n + 1'
    done = edited(text.replace("|", ""), editor.complete(text)["knee"].text_edit)
    assert done == text.replace("k|n", "knee")


def test_imports_and_maps_come_from_the_folder_of_an_unsaved_file(editor):
    text = 'import "parts.reward"\nmap m = "room.map"\nterm a = double(slip)'
    assert [covered(text, each.range) for each in editor.open(text).diagnostics()] == ["slip"]


def test_an_untitled_file_imports_from_the_workspace(editor):
    text = 'import "top.reward"\nterm a = gain * slip'
    [error] = editor.open(text, "untitled:Untitled-1").diagnostics()
    assert covered(text, error.range) == "slip"


@pytest.mark.parametrize(
    ("line", "culprit"),
    [
        ('import "wrong.reward"', "wrong.reward"),
        ('import "outer.reward"', "wrong.reward"),
        ('map m = "torn.map"', "torn.map"),
    ],
)
def test_an_error_in_another_file_shows_where_that_is_named(editor, line, culprit):
    text = f"term a = 1\n{line}"
    [error] = editor.open(text).diagnostics()
    assert covered(text, error.range) == line.split()[-1]
    [there] = error.related_information
    assert there.location.uri == (editor.folder / "my specs" / culprit).as_uri()
    assert there.location.range.start.line == 1
    assert editor.fixes(text) == []


def test_saving_an_import_checks_its_importer_again(editor):
    assert editor.open('import "later.reward"\nterm a = b').diagnostics()[0].code == "import"
    later = editor.folder / "my specs/later.reward"
    later.write_text("let c = 1")
    file = types.TextDocumentIdentifier(later.as_uri())
    editor.client.text_document_did_save(types.DidSaveTextDocumentParams(file))
    assert editor.diagnostics()[0].code == "unknown-name"


def test_a_file_without_terms_is_no_error(editor):
    [note] = editor.open("def half(x) = x / 2").diagnostics()
    assert note.severity == types.DiagnosticSeverity.Information


def test_an_environment_that_prints_does_not_disturb_either_process(editor):
    text = 'world "Noisy-v0"\nparam spare = 1\nterm a = obs.dep|th'
    assert "obs.depth: number in [-3, 7]" in editor.hover(text)
    assert "unused" in [each.code for each in editor.diagnostics()]


def test_a_file_cannot_have_code_run(editor):
    [error] = editor.open('world "trap:Trap-v0"\nterm a = 1').diagnostics()
    assert error.code == "unknown-world"
    editor.open("input x: number in [0, 1]\nterm a = x").diagnostics()
    assert list(editor.folder.glob("*.ran")) == []


def test_a_stuck_search_delays_no_answer_and_gives_way_to_the_latest_text(editor):
    text = "input x: number in [0, 1]\nparam spare{} = 1\nterm a = x"
    editor.open(text.format(0)).diagnostics()
    [linter] = editor.process.children()
    linter.suspend()
    editor.type(text.format(1))
    editor.wait(asyncio.sleep(0.8))
    for number in range(2, 30):
        editor.type(text.format(number))
    found = editor.ask("text_document_hover", types.HoverParams(editor.file, types.Position(2, 9)))
    assert "[0, 1]" in found.contents.value
    [warning] = editor.diagnostics()
    assert "spare29" in warning.message
    assert [p for p in editor.published if p.uri == editor.uri] == []
    assert len(editor.process.children()) == 1


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (EPIDEMIC + "term a = agent.|", {"position", "state", "adherence"}),
        (EPIDEMIC + "term a = norm(prev(action).m|\nterm b = 1", {"move", "adherence"}),
        (EPIDEMIC + "term a = sum(h.| for h in humans)", {"position", "state"}),
        (EPIDEMIC + "term a = sum(\n  1 for h in humans\n  if abs(h.|", {"position", "state"}),
        (EPIDEMIC + "term a = min(1 for h in humans, default=h.|)", set()),
        (EPIDEMIC + "term a = sum(1 for h in humans) + h.|", set()),
        (EPIDEMIC + 'term a = agent.state == "|', STATES),
        (EPIDEMIC + 'term a = agent.state not in ("dead", "|")', STATES),
        (EPIDEMIC + 'term a = sum(h.state == "| for h in humans if h.state != "dead")', STATES),
        (
            EPIDEMIC + "let a = (1 +\nlet me = agent\nterm b = me.|",
            {"position", "state", "adherence"},
        ),
        (EPIDEMIC + "term a = 1  # agent.|", set()),
        (EPIDEMIC + "term a = 1.|", set()),
        (ROBOT + "group g {\n  term a = q.|\n}", {"hip", "knee"}),
        (ROBOT + "blend g { term a weight q.| = 1 }", {"hip", "knee"}),
        (ROBOT + 'term a = q[["hip", "|', {"hip", "knee"}),
        (ROBOT + "term a = turn.|", set("wxyz")),
        (ROBOT + "term a = cars[1].|", {"speed", "light"}),
        (ROBOT + "term a = sum(c.| for x, c in zip(range(3), cars))", {"speed", "light"}),
        (ROBOT + "term a = sum(sum(c.| for x in q) for c in cars)", {"speed", "light"}),
        (ROBOT + 'property p: changed(reward, lane="|', {"left", "right"}),
        (ROBOT + "reward = terms.|", {"drive", "drive.fast", "drive.bent"}),
        (ROBOT + "reward = weights.drive.|", {"fast", "bent"}),
        ("ablation b {\n  drop |\n}\n" + ROBOT, {"drive", "drive.fast", "drive.bent"}),
        (ROBOT + "set fast.|", {"weight"}),
        (ROBOT + "term a |", {"weight", "neutral"}),
        (ROBOT + "group g {\n  |\n}", {"term", "group", "blend", "potential"}),
        ("input x: |", {"bool", "number", "vector", "quaternion", "enum", "record", "table"}),
        ("input x: number from |", {"obs", "action", "info", "env"}),
        ("objective a over |", {"sum", "mean", "last", "max"}),
        ("let |", set()),
        ("def f(v: vector(a, b)) = v.|", {"a", "b"}),
        ('def f(x, s: enum(on, off)) = 1\nterm a = f(1, "|")', {"on", "off"}),
        ('map m = "room.map"\nfield f = goal_reward_field(m, "|', {"S", "G"}),
        ('field f = goal_reward_field(m, "G", decay="|', {"exponential", "linear", "inverse"}),
    ],
)
def test_completion_offers_exactly(editor, text, offered):
    assert set(editor.complete(text)) == offered


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        (
            EPIDEMIC + "term a = 2 * (|",
            {"agent", "exposure", "norm", "ramp", "not"},
            {"term", "_sech"},
        ),
        ("param k = 1\nlet a = |\nlet b = 1", {"k", "step"}, {"a", "b", "discount"}),
        ("memory m start 0 next |", {"m"}, set()),
        ("def f(x, y=1) = |", {"x", "y"}, {"f"}),
        ('import "parts.reward"\nterm a = dou|', {"double", "é"}, set()),
        ('term a = dou|\nimport "parts.reward"', {"abs"}, {"double"}),
        ("term a = 1\nte|", {"term", "param", "world"}, {"norm"}),
        ("term a = 1 |", {"if", "and"}, {"norm"}),
        ("term a = tolerance(1, 0, 2, |", {"margin=", "shape="}, set()),
        ('term a = tolerance(1, 0, 2, shape="|', {"gaussian", "long_tail"}, {"abs"}),
        (ROBOT + "term a = lane == |", {'"left"', "lane"}, {'"red"'}),
        (ROBOT + "set |", {"gain", "discount", "drive.fast.weight"}, {"q"}),
        ("world |", {"epidemic", "arena"}, {"abs"}),
        ('world "Noi|"', {"Noisy-v0", "Pendulum-v1"}, {"epidemic"}),
        ('import "|"', {"parts.reward", "epidemic/constant.reward"}, {"top.reward"}),
    ],
)
def test_completion_offers_what_is_in_scope(editor, text, offered, withheld):
    labels = set(editor.complete(text))
    assert offered - labels == withheld & labels == set()


@pytest.mark.parametrize("typed", ['"l|', '"l|"', '"|ft"', "le|"])
def test_a_completed_option_has_one_pair_of_quotes(editor, typed):
    text = f"{ROBOT}term a = lane == {typed}"
    items = editor.complete(text)
    edit = (items.get("left") or items['"left"']).text_edit
    assert edited(text.replace("|", ""), edit) == ROBOT + 'term a = lane == "left"'


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (ROBOT + "let sq|uare = q.knee ** 2 - 1", "square: number in [-1, 3]"),
        (ROBOT + "assume q.hip >= 0\nterm a = q.h|ip", "q.hip: number in [0, 2]"),
        (ROBOT + "term a = sum(c.sp|eed for c in cars", "c.speed: number in [0, 30]"),
        (ROBOT + "term a = cars[0].sp|eed *", "speed: number in [0, 30]  # m/s"),
        (ROBOT + "term a = c|ars", "table[3] { speed: number, light: enum(red, green) }"),
        (ROBOT + "term a = ga|in\nset gain = 4", "gain: number = 4"),
        (ROBOT + "term a = su|m(c.speed for c in cars)", "number in [0, 90]"),
        (ROBOT + "term a = sq|rt(q.hip)", "or NaN"),
        (ROBOT.replace("fast", "fa|st"), "drive.fast: number in [0, 180]"),
        (ROBOT + "metric m = terms.be|nt", "drive.bent: number in [-3, 6]"),
        (ROBOT + "metric m = to|tal", "total: number in [-3, 186]"),
        (ROBOT + "drop be|nt", "drive.bent: dropped"),
        (EPIDEMIC + "term a = be|ta\nlet exposure = 3", "beta: number in [0, 1]"),
        (EPIDEMIC + "let a = expo|sure\nlet exposure = 3", "exposure: number in [0, inf]"),
        ('import "parts.reward"\nterm a = dou|ble(', "# Twice x.\ndef double(x) = 2 * x"),
        ("term a = pr|ev(", "prev(value, n=1)"),
        ("# ``` [x](y)\nlet |a = 1", "````reward\n# ``` [x](y)\nlet a = 1\n````"),
    ],
)
def test_hover(editor, text, shown):
    assert shown in editor.hover(text)


@pytest.mark.parametrize(
    "text",
    [
        "term |a = slip",
        "term a = slip\nmetric m = to|tal",
        "let weight = 1\nterm a wei|ght 2 = 1",
        "let margin = 1\nterm a = tolerance(1, 0, 2, mar|gin=3)",
        "let x = 1\ndef f(x) = |x",
        "let x = 1\nterm a = sum(|x for x in slip)",
    ],
)
def test_hover_gives_no_number_that_it_does_not_know(editor, text):
    assert not re.search("number (in|=)", (editor.hover(text) or ""))


def test_every_built_in_function_is_described():
    assert [name for name in BUILT_IN_FUNCTIONS if f"{name}()" not in GLOSSARY] == []


@pytest.mark.parametrize(
    ("text", "file", "line", "name"),
    [
        (ROBOT + "term a = ga|in +", None, "param gain", "gain"),
        (ROBOT + "ablation b { set ga|in = 1 }", None, "param gain", "gain"),
        (ROBOT + "set fa|st.weight = 1", None, "term fast", "fast"),
        (ROBOT + "term a = q.kn|ee", None, "input q", "knee"),
        (ROBOT + 'term a = cars[0].light == "gr|een"', None, "light:", "green"),
        (ROBOT + "term a = sum(\n  c|.speed\n  for c in cars)", None, "for c", "c"),
        ("let x = 1\ndef f(\n  x) = |x", None, "x) =", "x"),
        ('world "Noisy-v0"\nterm a = o|bs.depth', None, "world", '"Noisy-v0"'),
        ('import "parts.reward"\nterm a = |é', "parts.reward", "let", "e\u0301"),
        ('import "parts.reward"\nterm a = dou|ble(1)', "parts.reward", "def double", "double"),
        ('import "par|ts.reward"', "parts.reward", "# Twice", ""),
        ('map m = "ro|om.map"', "room.map", "####", ""),
        ("term a = ra|mp(1, 0, 2)", "std.reward", "def ramp", "ramp"),
        (EPIDEMIC + "term a = be|ta", "inputs.reward", "input beta", "beta"),
        (EPIDEMIC + "term a = prev(action).mo|ve", "inputs.reward", "move:", "move"),
        (EPIDEMIC + "term a = sum(h.st|ate for h in humans)", "inputs.reward", "state:", "state"),
        ("world epi|demic", "inputs.reward", "# What a spec sees", ""),
    ],
)
def test_definition(editor, text, file, line, name):
    found = editor.at("text_document_definition", types.DefinitionParams, text)
    if file:
        path = Path(to_fs_path(found.uri))
        assert path.name == file
        text = path.read_text("utf-8-sig")
    else:
        assert found.uri == editor.uri
        text = text.replace("|", "")
    assert lines_of(text)[found.range.start.line].lstrip().startswith(line)
    assert covered(text, found.range) == name


def test_formatting_keeps_the_bom_and_the_line_ends(editor):
    text = "\ufeffterm  a=1\r\n\r\n\r\nterm b=2 # 😀"
    assert edited(text, *editor.format(text)) == "\ufeffterm a = 1\r\n\r\nterm b = 2  # 😀\r\n"
    assert not editor.format("term a = 1\r\n")
    assert not editor.format("term  a = (")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("term a = gian", "term a = gain"),
        ("term a = cars[0].sped", "term a = cars[0].speed"),
        ("term a = lane == 'lft'", "term a = lane == 'left'"),
        ("term a = lane == left", 'term a = lane == "left"'),
        ("term a = arcsin(gain)", "term a = asin(gain)"),
        ("term a = np.exp(gain)", "term a = exp(gain)"),
        ("term a = gain^2", "term a = gain**2"),
        ("term a = gain => 2", "term a = gain >= 2"),
        ("term a = terminated&&truncated", "term a = terminated and truncated"),
        ("trem a = 1", "term a = 1"),
        ("reward = terms.driev", "reward = terms.drive"),
        ("set drive = 2", "set drive.weight = 2"),
        ("world epidemc", "world epidemic"),
        ("term a = log2(gain)", None),
    ],
)
def test_quick_fix(editor, wrong, right):
    assert editor.open(ROBOT + wrong).fixes(ROBOT + wrong) == ([ROBOT + right] if right else [])


def test_a_warning_has_a_quick_fix_until_the_text_changes(editor):
    text = "input x: number in [0, 1]\nterm a = x  # allow: unsued"
    editor.open(text).diagnostics()
    assert editor.fixes(text) == [text.replace("unsued", "unused")]
    assert editor.type("\n" + text).fixes("\n" + text) == []


def test_a_half_written_line_does_not_hide_those_below(editor):
    line = (
        "group g { term a = sum(q[[\"hip\"]] for (c, i) in zip(cars, q) if c.light in ('red',)) }"
    )
    for word in re.finditer(r"\w+|\S", line):
        marked = f"{ROBOT}{line[: word.end()]}|\nreward = total"
        assert "gain: number = 2" in editor.hover(marked.replace("|", "") + " * ga|in")
