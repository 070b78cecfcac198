//! The REPL: what it keeps, its history, and a terminal's keys.

use std::fs;

use crate::cli::{finish, folder, piped, start};

#[test]
fn the_repl_keeps_variables_and_functions() {
    let entries = "let a = x + 1\nfn f(n) (\n  n * a // (\n)\nf(2)\nfn f(n) (n + a)\na = 10\nf(2)\n\
        a = 0; nothing\nlet s = \"(\"; len(s)\n:vars\n:air x + x\n:quit\n99";
    let outcome = piped("repl --set x=2", entries);
    let (results, air) = outcome.stdout.split_once("extern").unwrap();
    assert_eq!(results, "6\n12\n1\nx: f64 = 2\na: f64 = 10\ns: str = (\n", "{}", outcome.stderr);
    assert!(air.contains("f64.add") && !air.contains("99"));
    assert!(outcome.status == 1 && outcome.stderr.contains("`nothing`"));
}

#[test]
fn the_repl_waits_for_the_rest_and_stays_usable() {
    let entries =
        "\u{feff}let a = 1\nfn f(n)\n(n +\n a)\nlet a = \"s\"\nif a > 0 then f(1) *\n 2\nelse 0\nnope\n1 +";
    let outcome = piped("repl", entries);
    assert_eq!(outcome.stdout, "4\n", "{}", outcome.stderr);
    for part in ["would break a function", "1 | nope", "found the end of the text"] {
        assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
    }
    assert!(!piped("repl", "fn f() (1)\nif (1, 2)").stderr.contains("`fn`"));
    let folder = folder(&[("d.wistdialect", b"dialect D\nuse Arithmetic,Functions")]);
    finish(start(&folder, "repl --dialect d.wistdialect"), "fn f(n) (n * 2)\nf(4)\n").prints("8\n");
}

#[test]
fn an_entry_sees_every_change_to_what_it_depends_on() {
    let chain = "let k = 1\nfn a(x) (x + k)\nfn b(x) (a(x) * 2) // twice\nfn c(x) (b(x) + abs(x))\n";
    for (entries, printed, error) in [
        ("c(-3)\nk = 10\nc(-3)\nlet k = 0\nc(-3)", "-1\n17\n-3\n", ""),
        ("fn a(x) (100)\nc(1)", "201\n", ""),
        ("fn abs(x) (50)\nc(1)", "54\n", ""),
        ("fn a(x) (if x > 0 then c(x - 1) else 1)\na(2)", "5\n", ""),
        ("fn up() (k += 1)\nfn d() (up(); k)\nd()\nc(0)", "2\n4\n", ""),
        ("fn s() (1)\nfn t() (s())\nfn s() (\"abc\")\nfn u() (len(t()))\nu()", "3\n", ""),
        ("fn a(x, y) (x)\nc(1)", "5\n", "would break a function"),
        ("let k = true\nc(1)", "5\n", "would break a function"),
        ("fn d() (len(c(1)))\nfn d() (7)\nd()", "7\n", "1 | fn d() (len(c(1)))"),
        ("fn d() (c(1); 2)", "", "1 | fn d()"),
        ("fn d() (7); k = i32(0 / 0)\nd()", "", "unknown function `d`"),
        ("let price = 1\nprise", "", "did you mean `price`?"),
    ] {
        let outcome = piped("repl", &format!("{chain}{entries}"));
        assert_eq!(
            (&*outcome.stdout, outcome.stderr.is_empty()),
            (printed, error.is_empty()),
            "{}",
            outcome.stderr
        );
        assert!(outcome.stderr.contains(error), "{entries}: {}", outcome.stderr);
    }
}

#[test]
fn a_function_depends_on_a_name_in_backticks() {
    piped("repl --set unit-price=3", "fn f(n) (/* ` */ n * `unit-price`)\nf(2)").prints("6\n");
}

#[test]
fn an_entry_is_compiled_with_only_what_it_depends_on() {
    let entries = "let used = 1\nlet spare = 2\nfn wanted() (used)\nfn other() (spare)\n:air wanted()";
    let air = piped("repl", entries).stdout;
    assert!(air.contains("used") && !air.contains("spare") && !air.contains("other"), "{air}");

    // A definition is not compiled at all, so it has no route.
    let chain: String = (1..200).map(|it| format!("fn f{it}(x) (f{}(x) + 1)\n", it - 1)).collect();
    let routes = |entries: &str| {
        let outcome = piped("repl --route", entries);
        (outcome.stdout, outcome.stderr.lines().count())
    };
    assert_eq!(routes(&format!("fn f0(x) (x)\n{chain}f199(1)")), routes("200"));
}

#[test]
fn an_entry_that_is_not_utf8_fails_as_a_whole() {
    let mut child = start(&folder(&[]), "repl");
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"let a = 1\n(\na = len(\"\xe9\")\na = 5\n)\n")
        .unwrap();
    let outcome = finish(child, "a");
    assert_eq!((outcome.status, &*outcome.stdout), (1, "1\n"));
    assert!(outcome.stderr.contains("is not UTF-8: line 2"), "{}", outcome.stderr);
}

fn long_history() -> String {
    (0..300).fold("#V2\n".to_owned(), |text, number| format!("{text}{number} + 1000\n"))
}

#[test]
fn a_history_only_grows() {
    let (long, added) = (long_history(), "1 + 1\nlen(\\n\"\\\\t\")\n");
    let files: [(_, &[u8]); 3] = [("empty", b""), ("long", long.as_bytes()), ("cut", b"#V2\r\n7\r\n7")];
    let folder = folder(&files);
    for (name, before) in [("new", "#V2\n"), ("empty", "#V2\n"), ("long", &long), ("cut", "#V2\r\n7\r\n7\n")]
    {
        finish(start(&folder, &format!("repl --history {name}")), "1 + 1\n").prints("2\n");
        finish(start(&folder, &format!("repl --history {name}")), "len(\n\"\\t\")").prints("1\n");
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), format!("{before}{added}"));
    }
}

#[test]
fn a_file_that_is_no_history_is_refused() {
    for text in [&b"1\n2\n"[..], b"\n", b"#V2 plans\n", b"\x7fELF\xff"] {
        let folder = folder(&[("notes", text)]);
        finish(start(&folder, "repl --history notes"), "0\n").fails(1, "cannot use notes as history");
        assert_eq!(fs::read(folder.join("notes")).unwrap(), text);
    }
}

#[cfg(target_os = "linux")]
mod on_a_terminal {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::path::Path;
    use std::process::{Child, Command, Stdio};
    use std::ptr::{null, null_mut};

    use super::{folder, long_history};

    /// The escape that the editor sends once it is reading keys.
    const READY: &str = "\x1b[?2004h";

    struct Terminal {
        screen_and_keys: File,
        child: Child,
        /// All that was shown up to what was last awaited.
        shown: Vec<u8>,
    }

    impl Terminal {
        /// `stdout` takes the terminal's place there.
        fn start(folder: &Path, arguments: &str, stdout: Option<Stdio>) -> Terminal {
            let (mut ours, mut theirs) = (0, 0);
            // SAFETY: it fills both descriptors, which nothing else owns.
            let [ours, theirs] = unsafe {
                assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
                [ours, theirs].map(|descriptor| File::from_raw_fd(descriptor))
            };
            let theirs = || Stdio::from(theirs.try_clone().unwrap());
            let mut command = Command::new(env!("CARGO_BIN_EXE_airloom"));
            command.args(arguments.split(' ')).current_dir(folder).env("TERM", "xterm").env("NO_COLOR", "1");
            let child =
                command.stdin(theirs()).stdout(stdout.unwrap_or_else(theirs)).stderr(theirs()).spawn();
            // A clone is not inherited by the children of other tests.
            Terminal { screen_and_keys: ours.try_clone().unwrap(), child: child.unwrap(), shown: Vec::new() }
        }

        #[track_caller]
        fn shows(&mut self, text: &str) -> &mut Terminal {
            let (start, mut byte) = (self.shown.len(), [0]);
            while !self.shown[start..].ends_with(text.as_bytes()) {
                let mut request =
                    libc::pollfd { fd: self.screen_and_keys.as_raw_fd(), events: libc::POLLIN, revents: 0 };
                // SAFETY: the list has one entry.
                let has_more = unsafe { libc::poll(&mut request, 1, 60_000) } == 1;
                let is_read = has_more && self.screen_and_keys.read_exact(&mut byte).is_ok();
                assert!(is_read, "no {text:?} in {:?}", String::from_utf8_lossy(&self.shown));
                self.shown.extend(byte);
            }
            self
        }

        fn press(&mut self, keys: impl AsRef<[u8]>) -> &mut Terminal {
            self.screen_and_keys.write_all(keys.as_ref()).unwrap();
            self
        }

        fn ctrl_c(&mut self) -> &mut Terminal {
            // SAFETY: sending a signal touches no memory.
            unsafe { libc::kill(self.child.id() as libc::pid_t, libc::SIGINT) };
            self
        }

        fn quit(&mut self) {
            assert!(self.press(":quit\r").child.wait().unwrap().success());
        }
    }

    impl Drop for Terminal {
        fn drop(&mut self) {
            _ = self.child.kill();
        }
    }

    #[test]
    fn every_pasted_line_runs() {
        let mut terminal = Terminal::start(&folder(&[]), "repl", None);
        terminal
            .shows(READY)
            .press("100 + 1\r200 + 2\r300 + 3\r")
            .shows("101\r\n")
            .shows("202\r\n")
            .shows("303\r\n");
        // Most terminals put a paste in brackets.
        terminal.shows(READY).press("\x1b[200~400 + 4\r500\r + 5\rif false (1)\relse (600 + 6)\r\x1b[201~\r");
        terminal.shows("404\r\n").shows("505\r\n").shows("606\r\n").shows(READY).quit();
    }

    #[test]
    fn a_key_that_is_not_utf8_drops_only_the_entry() {
        let mut terminal = Terminal::start(&folder(&[]), "repl", None);
        terminal.shows(READY).press("let a = 40\r").shows(READY).press("a = 1 +\r").shows(READY);
        terminal
            .press(b"2\xff")
            .shows("not UTF-8")
            .shows(READY)
            .press("a + 2\r")
            .shows("42\r\n")
            .shows(READY)
            .quit();
    }

    #[test]
    fn the_oldest_entry_of_a_long_history_is_recalled() {
        let folder = folder(&[("past", long_history().as_bytes())]);
        // Alt and `<` go to the start of the history.
        Terminal::start(&folder, "repl --history past", None)
            .shows(READY)
            .press("\x1b<\r")
            .shows("\n1000\r\n")
            .quit();
    }

    #[test]
    fn ctrl_c_stops_an_entry_and_not_the_repl() {
        let mut terminal = Terminal::start(&folder(&[]), "repl --dialect full-default-native", None);
        // The warning about the division tells that the entry has begun.
        terminal.shows(READY).press("let a = 40\rwhile a > 1 / 2 ()\r").shows("divides integers").ctrl_c();
        terminal.shows("interrupted").shows(READY).press("a + 2\r").shows("42\r\n").quit();
    }

    #[test]
    fn a_redirected_stdout_gets_only_results() {
        let folder = folder(&[]);
        let mut terminal =
            Terminal::start(&folder, "repl", Some(File::create(folder.join("out")).unwrap().into()));
        terminal.shows("> ").press("1 +\r").shows(". ").press("2\r").shows("> ");
        terminal.press("100 +\r").shows(". ").ctrl_c().press("4\r").quit();
        assert_eq!(fs::read_to_string(folder.join("out")).unwrap(), "3\n4\n");
    }
}
