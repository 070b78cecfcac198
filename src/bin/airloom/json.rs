//! Errors, warnings, traps, figures and results as lines of JSON. `docs/command-line.md` lists the keys.

use std::fmt::Write;

use airloom::diag::{Diagnostic, Location, Source, Span, printable};
use airloom::runtime::{self, Exception, Trap};
use serde_json::{Value, json};

use crate::output::Place;

pub fn diagnostic(
    Diagnostic { code, message, span, hint, .. }: &Diagnostic,
    source: Option<&Source>,
) -> String {
    let level = if code.is_warning() { "warning" } else { "error" };
    line(level, Some(code.id()), message, hint.as_deref(), source.zip(*span).map(place_in_text))
}

pub fn trap(trap: &Trap) -> String {
    line("trap", Some(trap.kind().name()), &trap.message(), None, place_of(trap))
}

pub fn exception(exception: &Exception) -> String {
    line("exception", Some(exception.name()), &exception.message(), None, place_of(exception.place()))
}

fn place_of(trap: &Trap) -> Option<Value> {
    let in_wasm =
        trap.wasm_place().map(|(function, offset)| json!({ "function": function, "offset": offset }));
    let in_source = trap.location().map(|Location { file, line, column, .. }| {
        let point = (*line as usize, *column.max(&1) as usize);
        place(file, point, point)
    });
    trap.text().zip(trap.span()).map(place_in_text).or(in_wasm).or(in_source)
}

pub fn error(message: &str) -> String {
    line("error", None, message, None, None)
}

pub fn error_in_data(Place { file, line: number, column }: &Place, message: &str) -> String {
    let point = (*number, column.unwrap_or(1));
    line("error", None, message, None, Some(place(file, point, point)))
}

/// Adds a line with a program's result. The error says why JSON cannot hold that.
pub fn push_result(lines: &mut String, result: Option<runtime::Value>) -> Result<(), String> {
    let written = match result {
        None => write!(lines, "null"),
        Some(runtime::Value::F32(number)) if !number.is_finite() => return Err(no_number(number.into())),
        Some(runtime::Value::F64(number)) if !number.is_finite() => return Err(no_number(number)),
        Some(runtime::Value::Str(text)) => write!(lines, "{}", harmless(&Value::from(&*text))),
        Some(runtime::Value::Date(date)) => write!(lines, "\"{date}\""),
        Some(number) => write!(lines, "{number}"),
    };
    lines.push('\n');
    written.map_err(|error| error.to_string())
}

fn no_number(number: f64) -> String {
    format!("the result is {number}, which JSON cannot hold")
}

pub fn stats(backend: &str, compile_s: f64, run_s: f64, code_bytes: usize) -> String {
    json!({ "backend": backend, "compile_s": compile_s, "run_s": run_s, "code_bytes": code_bytes })
        .to_string()
}

fn place_in_text((source, span): (&Source, Span)) -> Value {
    place(source.name(), source.line_and_column(span.start), source.line_and_column(span.end))
}

/// `start` and `end` are each a line and a column.
fn place(file: &str, start: (usize, usize), end: (usize, usize)) -> Value {
    json!({ "file": file, "line": start.0, "column": start.1, "end_line": end.0, "end_column": end.1 })
}

fn line(level: &str, code: Option<&str>, message: &str, hint: Option<&str>, place: Option<Value>) -> String {
    harmless(&json!({ "level": level, "code": code, "message": message, "hint": hint, "place": place }))
}

/// JSON lets a string hold characters that steer a terminal, or that some readers take for the end of a line.
fn harmless(value: &Value) -> String {
    let text = value.to_string();
    if printable(&text) == text { text } else { text.chars().map(escaped).collect() }
}

fn escaped(c: char) -> String {
    let text = c.to_string();
    if printable(&text) == text { text } else { format!("\\u{:04x}", u32::from(c)) }
}
