//! Errors, warnings, traps and figures as lines of JSON. `docs/command-line.md` lists the keys.

use airloom::diag::{Diagnostic, Source, Span, printable};
use airloom::runtime::Trap;
use serde_json::{Value, json};

pub fn diagnostic(
    Diagnostic { code, message, span, hint, .. }: &Diagnostic,
    source: Option<&Source>,
) -> String {
    let level = if code.is_warning() { "warning" } else { "error" };
    line(level, Some(code.id()), message, hint.as_deref(), source.zip(*span).map(place_in_text))
}

pub fn trap(trap: &Trap) -> String {
    let in_wasm =
        trap.wasm_place().map(|(function, offset)| json!({ "function": function, "offset": offset }));
    line(
        "trap",
        Some(trap.kind().name()),
        &trap.message(),
        None,
        trap.text().zip(trap.span()).map(place_in_text).or(in_wasm),
    )
}

pub fn error(message: &str) -> String {
    line("error", None, message, None, None)
}

pub fn stats(backend: &str, compile_s: f64, run_s: f64, code_bytes: usize) -> String {
    json!({ "backend": backend, "compile_s": compile_s, "run_s": run_s, "code_bytes": code_bytes })
        .to_string()
}

fn place_in_text((source, span): (&Source, Span)) -> Value {
    let [start, end] = [span.start, span.end].map(|offset| source.line_and_column(offset));
    json!({ "file": source.name(), "line": start.0, "column": start.1, "end_line": end.0, "end_column": end.1 })
}

fn line(level: &str, code: Option<&str>, message: &str, hint: Option<&str>, place: Option<Value>) -> String {
    let line = json!({ "level": level, "code": code, "message": message, "hint": hint, "place": place });
    line.to_string().chars().map(escaped).collect()
}

/// JSON lets a string hold characters that steer a terminal, or that some readers take for the end of a line.
fn escaped(c: char) -> String {
    let text = c.to_string();
    if printable(&text) == text { text } else { format!("\\u{:04x}", u32::from(c)) }
}
