"""Reading shell scripts, Makefiles and package.json for the commands that they lead to."""

import contextlib
import fnmatch
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from iterant.runners.base import project_text

_ASSIGNMENT = re.compile(r"\w+=")
_WRAPPERS = re.compile(
    r"env|exec|time|timeout|nice|nohup|command|xvfb-run|uv|uvx|poetry|pipenv|pdm|hatch|npx|bunx"
    r"|bundle|cross-env|c8|nyc|if|then|else|elif|do|while|until|[!{]"
)
_VALUE_OPTIONS = {"-W", "-X", "-o", "--with", "--extra", "--group", "--python", "--source"}
_SHELLS = re.compile(r"(ba|da|z|k)?sh|source|\.")
_INTERPRETERS = re.compile(r"python|coverage|node|tsx|ts-node|deno|ruby|perl|php|lua|Rscript|bats")
_CONFIG_OPTIONS = re.compile(r"--(config(-file)?|rcfile|project|require|import|settings)")
# `-c` names settings or checksums, but to many programs it means count, compile or print.
_CONFIG_NAME = re.compile(r"(?i)conf|rc\b|sum|sha\d|md5|\.(ini|cfg|toml|json[c5]?|ya?ml|xml|neon)$")
_DATA_TOOLS = re.compile(r"wc|[efz]?grep|rg|gzip|bzip2|xz|zstd|brotli|jq|sort|uniq|du|cc|gcc|clang")
_ONLY_PARSES = {"node": "-c --check", "ruby": "-c", "perl": "-c", "php": "-l", "sh": "-n"}
_EXPECTED = re.compile(r"(?i)expected|golden")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PACKAGE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock*": "bun"}
# The ways in which a script names its own folder.
_OWN_FOLDER = re.compile(r"""\$\(dirname [^()]*\)|`dirname [^`]*`|\$\{0%/\*\}""")


def make_command(root: Path, target: str) -> str | None:
    """The call of that target, if the project's Makefile has it."""
    texts = (project_text(root / name) for name in MAKEFILES)
    rules = re.findall(r"(?m)^([\w -]+)::?(?![:=])", next(filter(None, texts), ""))
    return f"make {target}" if target in " ".join(rules).split() else None


def npm_command(root: Path, name: str) -> str | None:
    """The call of that script by the project's package manager, if package.json has it."""
    try:
        script = json.loads(project_text(root / "package.json"))["scripts"][name]
    except (ValueError, KeyError, TypeError):
        return None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    tool = next((tool for lock, tool in _PACKAGE_MANAGERS.items() if any(root.glob(lock))), "npm")
    # `bun test` would be Bun's own runner.
    return f"{tool} test" if name == "test" and tool != "bun" else f"{tool} run {name}"


def make_test_command(root: Path) -> str | None:
    found = (make_command(root, target) for target in ("test", "tests", "check"))
    return next(filter(None, found), None)


def npm_test_command(root: Path) -> str | None:
    return npm_command(root, "test")


def _simple_commands(script: str) -> Iterator[tuple[list[str], str]]:
    """Each command's words, and the file that it reads with `<`.

    Here-documents and the like give extra words, which name no file.
    """
    text = script.replace("\r\n", "\n").replace("\\\n", " ")
    words: list[str] = []
    stdin = redirection = ""
    tokens = r"""[\d&]?[<>]+[&|]?|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()`<>"'\\])+|[;&|()`\n]"""
    for token in re.findall(tokens, re.sub(r"(?m)(^|\s)#.*$", "", text) + "\n", re.DOTALL):
        if token in ";&|()`\n":
            yield words, stdin
            words, stdin, redirection = [], "", ""
        elif re.match(r"[\d&]?[<>]", token):
            redirection = token
        else:
            with contextlib.suppress(ValueError):
                if not redirection:
                    words += shlex.split(token)
                elif redirection == "<":
                    stdin = "".join(shlex.split(token))
            redirection = ""


def _operands(words: list[str]) -> list[str]:
    """The words from the first that is not an option."""
    while words and (
        words[0].startswith(("-", "+")) or re.fullmatch(r"run|[\d.]+[smh]?", words[0])
    ):
        takes_value = words[0] in _VALUE_OPTIONS or re.fullmatch(r"-[eux]+o", words[0])
        words = words[2:] if takes_value else words[1:]
    return words


def _value(words: list[str], *options: str) -> str | None:
    return next((words[i + 1] for i, word in enumerate(words[:-1]) if word in options), None)


def _only_parses(program: str, arguments: list[str]) -> bool:
    """Whether an interpreter checks a file's syntax, which makes the file work and not a judge."""
    options = _ONLY_PARSES.get("sh" if _SHELLS.fullmatch(program) else program, "").split()
    return bool(arguments) and arguments[0] in options


class Trace:
    """What some commands run, as far as reading them can tell."""

    def __init__(
        self, files: Collection[str], read: Callable[[str], str], takes_tests: Collection[str]
    ) -> None:
        self._files = files
        self._read = read
        self._takes_tests = takes_tests  # the programs whose arguments are test files
        self._followed: set[tuple[str, str]] = set()
        self.programs: set[str] = set()  # by bare name, modules included
        self.calls: list[list[str]] = []  # each of those programs, with its arguments
        self.modules: set[str] = set()  # run with `python -m`
        self.scripts: set[str] = set()  # files that are run
        self.inputs: set[str] = set()  # tests, settings and expected output named as arguments
        self.folders: set[str] = {"."}  # where commands run
        self.import_folders: set[str] = set()

    @property
    def texts(self) -> list[str]:
        """The commands, and the scripts that they lead to."""
        return [*(script for script, _ in self._followed), *map(self._read, self.scripts)]

    def follow(self, script: str, folder: str = ".") -> None:
        if (script, folder) in self._followed or folder.count("/") > 20:
            return
        self._followed.add((script, folder))
        for words, stdin in _simple_commands(script):
            if words[:1] == ["cd"] and words[1:]:
                folder = self._enter(folder, words[1])
            else:
                self._command(words, folder, stdin)

    def _enter(self, folder: str, name: str | None) -> str:
        inner = posixpath.normpath(posixpath.join(folder, name or "."))
        if inner == "." or any(path.startswith(inner + "/") for path in self._files):
            self.folders.add(inner)
            return inner
        return folder

    def _find(self, word: str, folder: str) -> list[str]:
        # A variable at the front most often stands for the project's or the script's folder.
        name = re.sub(r"^\$\{?\w+\}?/", "", word.partition("::")[0])
        for path in (posixpath.normpath(posixpath.join(folder, name)), posixpath.normpath(name)):
            if (
                found := [path]
                if path in self._files
                else "*" in path and fnmatch.filter(self._files, path)
            ):
                return found
        if name and word.startswith("$"):
            return [path for path in self._files if path.endswith("/" + name)]
        return []

    def _command(self, words: list[str], folder: str, stdin: str = "") -> None:
        while words and (_ASSIGNMENT.match(words[0]) or _WRAPPERS.fullmatch(words[0])):
            if words[0].startswith("PYTHONPATH="):
                for entry in words[0].partition("=")[2].split(":"):
                    self.import_folders.add(posixpath.normpath(posixpath.join(folder, entry)))
            self.programs.add(words[0])
            words = _operands(words[1:])
        if not words:
            return
        program, arguments = posixpath.basename(words[0]), words[1:]
        program = re.sub(r"(?i)^(python|pypy)[\d.]*(\.exe)?$|^\$\{?python.*", "python", program)
        self.programs.add(program)
        self.calls.append([program, *arguments])
        self._note_inputs(program, arguments, folder)
        if "/" in words[0] or words[0].endswith(".py"):
            self._run_file(words[0], folder)
        if _EXPECTED.search(stdin):
            self.inputs.update(self._find(stdin, folder))
        if _only_parses(program, arguments):
            return
        runs_stdin = [stdin] if stdin and not _operands(arguments) else []
        if program in ("make", "gmake"):
            self._make(arguments, self._enter(folder, _value(arguments, "-C", "--directory")))
        elif program in ("npm", "pnpm", "yarn", "bun"):
            self._npm(arguments, self._enter(folder, _value(arguments, "--prefix", "--cwd", "-C")))
        elif _SHELLS.fullmatch(program):
            self._shell(arguments + runs_stdin, folder)
        elif _INTERPRETERS.fullmatch(program):
            self._interpreter(arguments + runs_stdin, folder)

    def _note_inputs(self, program: str, arguments: list[str], folder: str) -> None:
        runs_tests = program in self._takes_tests
        runs_tests &= not any(word.startswith("--doctest") for word in arguments)
        takes_config = not _DATA_TOOLS.fullmatch(program)
        words = [part for word in arguments for part in word.split("=", 1)]
        for before, word in zip(["", *words], words, strict=False):
            if (
                _CONFIG_OPTIONS.fullmatch(before)
                or (runs_tests and not before.startswith("--cov"))
                or (before == "-c" and _CONFIG_NAME.search(word) and takes_config)
                or _EXPECTED.search(word)
            ):
                self.inputs.update(self._find(word, folder))
            if program == "unittest" or (program == "pytest" and before == "-p"):
                self.inputs.update(self._find(word.replace(".", "/") + ".py", folder))

    def _run_file(self, word: str, folder: str, *, is_shell: bool = False) -> None:
        for path in self._find(word, folder):
            self.scripts.add(path)
            text = self._read(path)
            first_line = text.partition("\n")[0] if text.startswith("#!") else ""
            own = posixpath.dirname(path) or "."
            if path.endswith(".py") or "python" in first_line:
                self.programs.add("python")
                self.import_folders.add(own)
            elif "node" in first_line:
                self.programs.add("node")
            elif is_shell or not first_line or re.search(r"sh\b", first_line):
                self.follow(_OWN_FOLDER.sub(lambda _: posixpath.relpath(own, folder), text), folder)  # noqa: B023

    def _shell(self, arguments: list[str], folder: str) -> None:
        if operands := _operands(arguments):
            options = arguments[: -len(operands)]
            if any(re.fullmatch(r"-\w*c\w*", option) for option in options):
                self.follow(operands[0], folder)
            else:
                self._run_file(operands[0], folder, is_shell=True)

    def _interpreter(self, arguments: list[str], folder: str) -> None:
        operands = _operands(arguments)
        if not operands:
            return
        if "-m" not in arguments[: -len(operands)]:
            self._run_file(operands[0], folder)
            return
        self.modules.add(operands[0].partition(".")[0])
        module = operands[0].replace(".", "/")
        for name in (f"{module}.py", f"{module}/__main__.py"):
            self._run_file(name, folder)
            self._run_file(f"src/{name}", folder)
        self._command(operands, folder)

    def _npm(self, arguments: list[str], folder: str) -> None:
        scripts = {}
        with contextlib.suppress(ValueError, KeyError, TypeError, IndexError):
            scripts = dict(json.loads(self._read(self._find("package.json", folder)[0]))["scripts"])
        names = ["test" if word == "t" else word for word in arguments]
        for name in (stage + name for name in names for stage in ("pre", "", "post")):
            self.follow(str(scripts.get(name, "")), folder)
        if not scripts.keys() & names:  # `yarn jest`, `npm exec vitest`
            self._command(_operands(arguments), folder)

    def _makefile(self, names: list[str], folder: str, seen: set[str]) -> str:
        text = ""
        for path in (path for name in names for path in self._find(name, folder)):
            if path not in seen:
                seen.add(path)
                own = self._read(path).replace("\\\n", " ")
                included = " ".join(re.findall(r"(?m)^[-s]?include (.*)", own)).split()
                # One that is not there yet would be read as soon as it was.
                self.inputs.update(
                    posixpath.normpath(f"{folder}/{n}")
                    for n in included
                    if "$" not in n and not n.endswith(".d")
                )
                text += f"{own}\n{self._makefile(included, folder, seen)}"
        return text

    def _make(self, arguments: list[str], folder: str) -> None:
        named = _value(arguments, "-f", "--file")
        makefiles: set[str] = set()
        text = self._makefile([named] if named else list(MAKEFILES), folder, makefiles)
        self.scripts |= makefiles
        variables = {"MAKE": "make", "CURDIR": "."}
        variables |= dict(re.findall(r"(?m)^(?:export +)?(\w+) *[:?]*= *(.*)", text))
        for _ in range(3):  # variables made of variables
            text = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], "$" + m[1]), text)
        rules = re.findall(
            r"(?m)^([^\s:=#][^:=\n]*)::?(?![:=])(.*)((?:\n(?:\t.*|#.*|if.*|else.*|endif|$))*)", text
        )
        targets = [name for names, _, _ in rules for name in names.split() if name[0] != "."]
        wanted = [word for word in arguments if word in targets] or targets[:1]
        for target in wanted:  # which grows by each target's prerequisites
            for names, rest, recipe in rules:
                if target in names.split():
                    needs, _, inline = rest.partition(";")
                    wanted += [name for name in needs.split() if name not in wanted]
                    for line in (inline, *recipe.split("\n")):
                        self.follow(line.lstrip("\t @+-").replace("$$", "$"), folder)
