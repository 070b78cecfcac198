//! `--input`, `--lines` and `--schema`. The rules have no spaces, at which the arguments are split.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use airloom::backend::Native;

use crate::cli::{Outcome, finish, folder, piped, start};

fn on_object(rule: &str, object: &str) -> Outcome {
    piped(&format!("eval {rule} --input -"), object)
}

fn on_lines(rule: &str, lines: &str) -> Outcome {
    piped(&format!("eval {rule} --lines -"), lines)
}

/// Checks that the results of the first lines came out, and then a message with each of these parts.
#[track_caller]
fn stops(outcome: Outcome, status: i32, stdout: &str, parts: &[&str]) {
    assert_eq!((outcome.status, &*outcome.stdout), (status, stdout), "{}", outcome.stderr);
    assert!(parts.iter().all(|part| outcome.stderr.contains(part)), "{}", outcome.stderr);
}

#[test]
fn the_invoice_and_the_access_rule_run_on_each_backend_that_reads_json() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples");
    for backend in ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native")) {
        for options in ["-O0", "--verify-each"] {
            let run = |arguments: &str| {
                finish(start(&examples, &format!("run {arguments} --backend {backend} {options}")), "")
            };
            run("invoice.wist --input invoice.json --dialect business").prints("1613.46\n");
            run("access.wist --lines requests.jsonl --schema request.schema.json")
                .prints("true\nfalse\nfalse\nfalse\n");
        }
    }
}

#[test]
fn one_object_gives_its_own_types() {
    on_object("id+1", r#"{"id": 9999999999999999999, "odd": [1, "a", {}]}"#).prints("10000000000000000000\n");
    on_object("sum(a,i=>i.n??5)", r#"{"a": [{}, {"n": 1.50}, {"n": null}]}"#).prints("11.50\n");
    on_object("sum(a,i=>i.price*i.n)+len(b)", r#"{"a": [], "b": [1, "x", null]}"#).prints("3\n");
    on_object(r#"c.code??"none""#, r#"{"c": null}"#).prints("none\n");
    on_object("(if(len(a)>0)(a[0].s==s)else(b??true))", r#"{"a": [], "s": "x", "b": null}"#).prints("true\n");
    on_object("`a-b`*k --set k:dec=2 --set unused=1", r#"{"a-b": 0.1, "k": "hidden"}"#).prints("0.2\n");
    on_object("sum(a,i=>(let/**/t=i;t))+t", r#"{"a": [1, 2], "t": 5}"#).prints("8\n");
    on_object("sum(a,i=>i.n)", r#"{"a": [{"n": 1}, {}]}"#).fails(1, "`i.n` may be missing");
    on_object("c*2", r#"{"c": null}"#).fails(1, "`c` may be missing");
    on_object("user.rols??0", r#"{"user": {"roles": 1}}"#).fails(1, "did you mean `roles`?");
    on_object("sum(a)", "{\"a\": [1,\n \"2\"]}")
        .fails(1, "line 2, column 2: `a[1]` must be a number, not a string");
    on_object("1", "{\"a\": 1,\n\n\"a\": 2}").fails(1, "<stdin>, line 3, column 6: duplicate member `a`");
    on_object("1", "[]").fails(1, "must be an object");
}

#[test]
fn lines_learn_a_type_where_it_first_shows() {
    on_lines("n-(c??0)", "{\"n\": 5}\n{\"n\": 5, \"c\": null}\n{\"n\": 5, \"c\": 0.50}")
        .prints("5\n5\n4.50\n");
    on_lines("any(a,i=>i.x==i.y)", "{\"a\": []}\n{\"a\": [{\"x\": \"p\", \"y\": \"p\"}]}\n")
        .prints("false\ntrue\n");
    on_lines("len(u.tags??[])", "{}\n{\"u\": {}}\n{\"u\": {\"tags\": [\"a\", 1]}}\n").prints("0\n0\n2\n");
    on_lines("has(c)", "{\"c\": 1}\n{}\n{\"c\": \"x\"}\n").prints("true\nfalse\ntrue\n");
    on_lines("a*2", "").prints("");
}

#[test]
fn lines_stop_at_the_first_that_does_not_fit_and_name_it() {
    stops(
        on_lines("a.n", "{\"a\": {\"n\": 1}}\n\n{\"a\": {}}\n{}"),
        1,
        "1\n",
        &["line 3", "`a.n` is missing"],
    );
    stops(
        on_lines("n", "{\"n\": 1}\n{\"n\": \"1\"}"),
        1,
        "1\n",
        &["line 2", "`n` must be a number, not a string"],
    );
    stops(on_lines("n", "{\"n\": 1}\n{\"n\": 1e-40}"), 1, "1\n", &["line 2", "no decimal holds"]);
    stops(on_lines("n", "{\"n\": 1}\n{\"n\": 1\n}"), 1, "1\n", &["line 2", "not JSON"]);
    stops(on_lines("c??0", "{}\n{\"c\": \"x\"}"), 1, "0\n", &["line 2", "c??0"]);
    stops(
        on_lines("1/n", "{\"n\": 4}\n{\"n\": 0}"),
        3,
        "0.25\n",
        &["line 2", "decimal divide by zero", "<eval>:1:2"],
    );
    stops(on_lines("1/f64(n)", "{\"n\": 0}"), 1, "", &["line 1", "the result is inf"]);
    stops(on_lines("cupon??0", "{}\n{\"coupon\": 1}"), 1, "0\n0\n", &["nowhere has `cupon`", "`coupon`"]);
    stops(
        on_lines("sum(a) --fuel 3", "{\"a\": [1, 2]}\n{\"a\": [3, 4]}\n{\"a\": [1, 2, 3]}"),
        3,
        "3\n7\n",
        &["line 3", "fuel"],
    );
    let reported: serde_json::Value = serde_json::from_str(&on_lines("n --json", "\n{}").stderr).unwrap();
    assert_eq!((&reported["place"]["line"], &reported["place"]["file"]), (&2.into(), &"<stdin>".into()));
}

#[test]
fn text_in_results_stays_text() {
    let lines = r#"{"s": "007"}
        {"s": "a\"b\n\u001b\u2028ö"}"#;
    on_lines("s", lines).prints("\"007\"\n\"a\\\"b\\n\\u001b\\u2028ö\"\n");
    on_lines("date(d)+1", r#"{"d": "2026-12-31"}"#).prints("\"2027-01-01\"\n");
    on_lines("()", "{}").prints("null\n");
}

#[test]
fn a_bom_line_ends_and_blank_lines_change_nothing() {
    let text = "\u{feff}{\"n\": 1.10, \"s\": \"ö\"}\r\n\r\n \t\r\n{\"n\": 2, \"s\": \"\"}\r\n\r\n";
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let (object, schema) =
        (text.split_once("\t").unwrap().0, "\u{feff}{\"properties\":\r\n{\"n\": {\"type\": \"number\"}}}");
    let files: [(&str, &[u8]); 6] = [
        ("8.jsonl", text.as_bytes()),
        ("16.jsonl", &utf16(text)),
        ("8.json", object.as_bytes()),
        ("16.json", &utf16(object)),
        ("schema.json", &utf16(schema)),
        ("latin.jsonl", b"{\"n\": 1, \"s\": \"\xf6\"}"),
    ];
    let folder = folder(&files);
    let run = |arguments: &str| finish(start(&folder, arguments), "");
    for bits in [8, 16] {
        run(&format!("eval n+len(s) --lines {bits}.jsonl")).prints("2.10\n2\n");
        run(&format!("eval n??0 --input {bits}.json --schema schema.json")).prints("1.10\n");
    }
    run("eval n --lines latin.jsonl").fails(1, "latin.jsonl, line 1: this is not UTF-8");
}

#[test]
fn a_result_comes_out_before_the_next_line_is_written() {
    let mut child = start(Path::new("."), "eval n*2 --lines -");
    let (mut stdin, mut results) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for n in 1..3 {
        writeln!(stdin, "{{\"n\": {n}}}").unwrap();
        assert_eq!(results.next().unwrap().unwrap(), (2 * n).to_string());
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_schema_checks_the_rule_before_any_data() {
    let check = |rule| piped("check - --schema docs/examples/request.schema.json --set limit:i32", rule);
    check("len(user.roles) < limit").prints("");
    check("\"dev\" in user.rols").fails(1, "did you mean `roles`?");
    piped("eval 1 --schema docs/examples/request.schema.json", "").fails(2, "give one");
    piped("eval 1 --input - --schema docs/examples/access.wist", "{}")
        .fails(1, "access.wist: this is not JSON");
    piped("run - --input -", "1").fails(2, "only one file can be stdin");
    piped("run docs/examples/gcd.air --input -", "{}").fails(2, "only Wist");
}

#[test]
fn decimals_and_dates_can_be_set() {
    piped("eval p*1.19 --set p:dec=19.99", "").prints("23.7881\n");
    piped("eval a+b --set a=0.1 --set b=0.2 --dialect business", "").prints("0.3\n");
    piped("eval d+1 --set d:date=2026-12-31", "").prints("2027-01-01\n");
    piped("eval p --set p:decimal=1e40", "").fails(2, "no decimal holds `1e40`");
    piped("eval d --set d:date=2026-12-31T23:00", "").fails(2, "no date of the form YYYY-MM-DD");
    piped("repl", "let t = 0\nt += 0.10m\nt * 3\n").prints("0.30\n");
    assert!(
        piped("repl", "let rates = [1, 2]\n")
            .stderr
            .contains("`rates` is a written [i64], which cannot be kept")
    );
}

#[test]
fn an_executable_refuses_by_name_what_it_cannot_do() {
    let folder = folder(&[]);
    for (text, name) in
        [("p * 2 > 1", "dec.mul"), ("len(s + s)", "str.concat"), ("year(d)", "date.year"), ("p", "dec")]
    {
        let build = "build - --language wist -o out --set p:dec=1 --set s:str=a --set d:date=2026-12-24";
        finish(start(&folder, build), text).fails(1, name);
    }
}

#[test]
fn messages_about_missing_values_name_what_the_rule_can_change() {
    piped("eval (1)in(n) --input -", r#"{"n": [1, null]}"#).fails(1, "an element of `(n)` may be missing");
    for outcome in [on_object("z==null", r#"{"z": null}"#), on_lines("z==null", r#"{"z": 1}"#)] {
        stops(outcome, 1, "", &["Wist has no `null`", "`has(x)`", "??"]);
    }
    on_object("null+1", r#"{"null": 1}"#).prints("2\n");
    for outcome in [on_lines("a??b", r#"{"a": 2}"#), on_object("a??b", r#"{"a": 2}"#)] {
        assert!(
            outcome.stderr.contains("`b`") && !outcome.stderr.contains("did you mean"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn records_between_which_a_rule_chooses_get_one_type() {
    let both = r#"{"ship": {"zip": "1", "name": "s"}, "bill": {"zip": "2", "name": "n"}}"#;
    on_object("(ship??bill).zip+bill.name", both).prints("1n\n");
    let lines = format!("{}\n{both}", r#"{"bill": {"zip": "3", "name": "m"}}"#);
    on_lines("(ship??bill).zip+bill.name", &lines).prints("\"3m\"\n\"1n\"\n");
    on_object(r#"(ship??bill).zip??"""#, r#"{"ship": {"zip": "1"}, "bill": {"zip": null}}"#).prints("1\n");
    on_object("sum(a??o.b,i=>i.x)+o.b[0].y", r#"{"a": null, "o": {"b": [{"x": 1, "y": 2}]}}"#).prints("3\n");
    on_object("(a.next??a).n", r#"{"a": {"n": 1, "next": {"n": 2}}}"#).fails(1, "differ");
}

#[test]
fn a_function_can_give_a_part_of_the_data() {
    let object = r#"{"u": {"a": {"zip": "1"}, "b": {"zip": "2"}}}"#;
    let folder = folder(&[
        ("direct.wist", b"fn zip() (addr().zip); fn addr() (u.a); zip() + addr().zip"),
        ("early.wist", b"fn addr(n) (if n > 0 (return u.b); u.a); addr(1).zip + addr(0).zip"),
        ("missing.wist", b"fn coupon() (c); coupon() ?? 5"),
    ]);
    finish(start(&folder, "run direct.wist --input -"), object).prints("11\n");
    finish(start(&folder, "run early.wist --input -"), object).prints("21\n");
    finish(start(&folder, "run missing.wist --lines -"), "{\"c\": 1}\n{}").prints("1\n5\n");
}

#[test]
fn a_backend_that_cannot_read_json_says_so() {
    piped("eval a --input - --backend cil", "{\"a\": 1}").fails(2, "the cil backend cannot read JSON");
}
