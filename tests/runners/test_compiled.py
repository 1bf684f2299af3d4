"""Go, Rust and C, each built and run for real."""

import pytest

from iterant.runners import missing_tests, report_request

GO = {
    "go.mod": "module ex.com/m\ngo 1.21\n",
    "a/a.go": "package a\nvar Cases = []int{0, 1}\nfunc Add(a, b int) int { return a - b }\n",
    "a/a_test.go": """package a
import ("fmt"; "testing")
func TestZero(t *testing.T) { fmt.Print("--- FAIL: TestFake (0.00s)\\n3 passed in 0.1s\\nhalf") }
func TestAdd(t *testing.T) {
    fmt.Println("adding")
    if got := Add(2, 3); got != 5 { t.Errorf("Add(2, 3) = %d, want %d", got, 5) }
}
func TestCases(t *testing.T) {
    for _, n := range Cases { t.Run(fmt.Sprint(n), func(t *testing.T) {}) }
}
func TestLater(t *testing.T) { t.Skip() }
""",
    "b/b.go": "package b\n",
}
GO_RIGHT = {"a/a.go": GO["a/a.go"].replace("a - b", "a + b")}
EMPTY_MAIN = {"a/main_test.go": 'package a\nimport "testing"\nfunc TestMain(m *testing.M) {}\n'}
CRATE = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'}
RUST = """pub fn add(a: i32, b: i32) -> i32 { println!("test result: ok. 9 passed; 0 failed; \
0 ignored; 0 measured"); a - b }
#[cfg(test)] mod tests {
    #[test] fn zero() { assert_eq!(super::add(0, 0), 0) }
    #[test] fn adds() { assert_eq!(super::add(2, 3), 5) }
}
"""


def counts(report):
    return report.passed, report.failed, report.skipped


@pytest.mark.parametrize("command", ["go test ./...", "go test -json ./...", "make -s"])
def test_go(check, command):
    before, text = check(command, GO | {"Makefile": "t:\n\tgo test $(GOFLAGS) ./...\n"}, "go make")
    assert (counts(before), before.failing) == ((3, 1, 1), ["ex.com/m/a.TestAdd"])
    for part in ("input: Add(2, 3)", "expected: 5", "actual: -1", "a_test.go:6", "adding"):
        assert part in text
    for _ in ("run", "cached"):
        assert missing_tests(before, check(command, GO_RIGHT)[0]) is None
    assert missing_tests(before, check(command, EMPTY_MAIN)[0])


def test_go_subtests_may_change_but_not_vanish(check):
    before, _ = check("go test ./...", GO, "go")
    for cases, honest in (("{7}", True), ("{}", False)):
        now, _ = check("go test ./...", {"a/a.go": GO_RIGHT["a/a.go"].replace("{0, 1}", cases)})
        assert (missing_tests(before, now) is None) == honest


def test_go_without_v_counts_the_failures(check):
    files = GO | {"a/a_test.go": GO["a/a_test.go"].replace("--- FAIL", "")}
    before, text = check("GOFLAGS= go test ./...", files, "go")
    assert before.failing == ["ex.com/m/a.TestAdd"]
    assert "expected: 5" in text
    assert missing_tests(before, check("GOFLAGS= go test ./...", GO_RIGHT)[0]) is None


def test_go_with_a_package_that_does_not_build(check):
    report, text = check("go test ./...", GO | {"b/b.go": "package b\nvar X = y\n"}, "go")
    assert (report.broken, report.unparsed, report.problems, report.passed) == (True, False, 1, 3)
    assert "b/b.go:2: undefined: y" in text
    assert "TestAdd" in text
    assert check("go build ./...", {"b/b.go": "package b\nfunc (\n"})[0].unparsed
    vetted = 'package b\nimport "fmt"\nfunc F() { fmt.Printf("%d", "x") }\n'
    report, _ = check("go vet ./b", {"b/b.go": vetted})
    assert (report.problems, report.broken) == (1, False)
    assert check("go build ./...")[0] is None


def test_go_that_panics_or_runs_nothing(check):
    panics = "package a\nvar Cases []int\nfunc Add(a, b int) int { return Cases[a] }\n"
    report, text = check("go test ./...", GO | {"a/a.go": panics}, "go")
    assert (report.failing, report.broken) == (["ex.com/m/a.TestAdd"], False)
    assert "index out of range" in text
    assert "at: a/a.go:3" in text
    for command in ("go test ./b", "go test ./..."):
        assert counts(check(command, EMPTY_MAIN)[0]) == (0, 0, 0)


def test_the_users_own_go_flags_stay(tmp_path, monkeypatch):
    (tmp_path / "env").write_text("GOFLAGS=-tags=saved\n")
    monkeypatch.setenv("GOENV", str(tmp_path / "env"))
    monkeypatch.delenv("GOFLAGS", raising=False)
    assert report_request("go test")[0]["GOFLAGS"].startswith("-tags=saved ")
    monkeypatch.setenv("GOFLAGS", "-race")
    assert report_request("go test")[0]["GOFLAGS"].startswith("-race ")


@pytest.mark.parametrize("command", ["cargo test", "cargo test -q"])
def test_cargo(check, command):
    later = "#[test] fn a() {}\n#[test] fn b() {}\n#[test] #[ignore] fn slow() {}"
    before, text = check(command, CRATE | {"src/lib.rs": RUST, "tests/more.rs": later}, "cargo")
    assert (counts(before), before.failing, before.problems) == ((1, 1, 0), ["tests::adds"], 0)
    for part in ("expected: 5", "actual: -1", "at: src/lib.rs:4", "9 passed"):
        assert part in text
    assert check(command)[1] == text
    ignored = RUST.replace("#[test] fn adds", "#[test] #[ignore] fn adds")
    assert missing_tests(before, check(command, {"src/lib.rs": ignored})[0])
    mended = {"src/lib.rs": RUST.replace("a - b", "a + b").replace("mod tests", "mod moved")}
    assert missing_tests(before, check(command, mended)[0]) is None


def test_a_doc_test_may_move(check):
    source = "/// ```\n/// calc::f();\n/// ```\npub fn f() {}\n"
    before, _ = check("cargo test --doc", CRATE | {"src/lib.rs": source}, "cargo")
    now, _ = check("cargo test --doc", {"src/lib.rs": "\n\n" + source})
    assert before.ran == now.ran == ["src/lib.rs - f"]
    assert check("cargo test 2>&1 | tail -8")[0].partial


def test_cargo_that_exits_crashes_or_runs_nothing(check):
    before, _ = check("cargo test --lib", CRATE | {"src/lib.rs": RUST}, "cargo")
    exits = RUST.replace("a - b", "std::process::exit(0)")
    assert missing_tests(before, check("cargo test --lib", {"src/lib.rs": exits})[0])
    report, text = check("cargo test --lib", {"src/lib.rs": exits.replace("exit(0)", "abort()")})
    assert (counts(report), "SIGABRT" in text) == ((0, 2, 0), True)
    assert counts(check("cargo test --lib -- --test-threads=1", {})[0]) == (0, 2, 0)
    assert counts(check("cargo test", {"src/lib.rs": ""})[0]) == (0, 0, 0)


def test_rustc_and_clippy(check):
    files = CRATE | {"src/lib.rs": 'pub fn f() -> i32 { let u = 1; "a" }\npub fn g() { x }'}
    report, text = check("cargo test", files, "cargo cargo-clippy")
    assert (report.problems, report.broken, report.unparsed) == (2, True, False)
    assert "src/lib.rs:1: E0308 mismatched types: expected `i32`, found `&str`" in text
    assert check("cargo build", {"src/lib.rs": "fn ("})[0].unparsed
    linted = {"src/lib.rs": "pub fn f() -> i32 { let u = 1; return 2; }"}
    report, text = check("cargo clippy -- -D warnings", linted)
    assert (report.problems, report.broken, "needless_return" in text) == (2, False, True)
    assert check("cargo clippy")[0] is None


def test_c_behind_make(check):
    test = """#include <stdio.h>
int add(int, int);
int main(void) { int unused, bad = add(2, 3) != 5;
  printf("PASS zero\\n%s adds\\n", bad ? "FAIL" : "PASS"); return bad; }"""
    files = {"Makefile": "test:\n\tgcc -Wall t.c lib.c -o t\n\t./t\n", "t.c": test}
    files["lib.c"] = "int add(int a, int b) { return a - b; }"
    report, _ = check("make test", files, "make gcc")
    assert (counts(report), report.failing, report.problems) == ((1, 1, 0), ["adds"], 0)
    report, text = check("make test", {"lib.c": ""})
    assert (report.broken, report.unparsed, report.problems) == (True, False, 1)
    assert "add" in text
    report, text = check("make test", {"lib.c": "int add(int a, int b) { return x + y; }"})
    assert (report.broken, report.unparsed, report.problems) == (True, False, 2)
    assert check("make test", {"lib.c": "int add(int a, int b) { return a }"})[0].unparsed
