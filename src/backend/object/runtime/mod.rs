//! The code that a build adds to a program. Nearly all of it is AIR, in the files of this folder.

mod traps;

use std::sync::LazyLock;

use super::unit::{Content, ItemId, Link, Unit};
use super::{Build, Format, Output, Product, Target, function_named};
use crate::air::{self, DataItem, Declarations, FunctionId, Linkage, Signature, Verified};
use crate::catalog::{TrapKind, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Source, printable};

/// The function that a static executable starts with.
pub(super) const START: &str = "_start";

/// The table of powers of ten ends with the first that no f64 holds.
const FIRST_INFINITE_POWER: u16 = f64::MAX_10_EXP as u16 + 1;

const OPERATIONS: &str = concat!(
    include_str!("numbers.air"),
    include_str!("places.air"),
    include_str!("strings.air"),
    include_str!("shuffles.air"),
    include_str!("bytes.air"),
    include_str!("wide_division.air")
);
const PRINTING: &str = concat!(include_str!("print.air"), include_str!("floats.air"));
const EXECUTABLE: &str = concat!(
    include_str!("write.air"),
    include_str!("output.air"),
    include_str!("traps.air"),
    include_str!("process.air")
);

/// In place of `write.air`. Windows has no descriptor that refuses to wait, so a write that failed stays failed.
const NO_WAITING: &str =
    "fn write_waiting(descriptor: i32, bytes: ptr, count: i64) -> i32 {\npush i32 -1\n}\n";

/// Reads a part of the runtime, and puts `data` into the declarations of those names.
fn module(text: &str, data: &[(&str, Vec<u8>)]) -> Result<Verified, Diagnostic> {
    let broken = |errors: Diagnostics| Diagnostic::new(Code::Internal, format!("in the runtime: {errors}"));
    let mut module = air::parse(&Source::new("runtime", text)).map_err(broken)?;
    for declared in module.decls_mut().data.iter_mut() {
        if let Some((_, bytes)) = data.iter().find(|it| it.0 == declared.name) {
            declared.items = vec![DataItem::Bytes(bytes.clone())];
        }
    }
    air::verify(module).map_err(broken)
}

/// Exports a function for each intrinsic that it can stand in for, under that intrinsic's name.
pub(super) fn operations() -> Result<&'static Verified, Diagnostic> {
    static MODULE: LazyLock<Result<Verified, Diagnostic>> = LazyLock::new(read_operations);
    MODULE.as_ref().map_err(Diagnostic::clone)
}

pub(super) fn stands_in_for(intrinsic: &str) -> Result<bool, Diagnostic> {
    Ok(function_named(&operations()?.module.decls, intrinsic, Linkage::Export).is_some())
}

fn read_operations() -> Result<Verified, Diagnostic> {
    let powers =
        (0..=FIRST_INFINITE_POWER).map(|exponent| 10f64.powf(exponent.into())).flat_map(f64::to_le_bytes);
    let rounded = ["ceil", "floor", "trunc", "nearest"]
        .map(|way| include_str!("rounding.air").replace("$rounding", way));
    module(&(OPERATIONS.to_owned() + &rounded.concat()), &[("powers", powers.collect())])
}

/// Calls the import `program`: from the export `_start` in a static executable, or else from `main`. That import is the
/// program's `entry` if it has one, and otherwise its top-level code.
pub(super) fn driver(
    build: &Build,
    entry: Option<FunctionId>,
    target: &Target,
    product: Product,
) -> Result<Verified, Diagnostic> {
    let decls = build.declarations();
    let run = match entry {
        Some(entry) => call_entry(decls.signature_of(entry)),
        None => print_result(decls)?,
    };
    let text = format!("{PRINTING}{run}");
    if let Output::Object(format, _) = target.output {
        let (waiting, write) = match format {
            Format::Elf => (include_str!("write.air"), "write"),
            Format::Coff => (NO_WAITING, "_write"),
        };
        let host = include_str!("libc.air").replace("$c_write", write);
        return module(&with_linux_facts(text + waiting + &host, target), &[]);
    }
    let (stack_bytes, exhausted) = (build.options.limits.stack_bytes, TrapKind::StackExhausted as u32);
    let globals =
        format!("global stack_bytes: i64 = {stack_bytes}\nglobal stack_exhausted: i32 = {exhausted}\n");

    let prints_string = decls.main.is_some_and(|main| decls.signature_of(main).results.contains(&Type::Str));
    let data = [
        ("trap_messages", traps::messages()),
        ("escapes", if prints_string { escapes() } else { Vec::new() }),
        ("trap_sites", traps::sites(build)),
    ];
    let host =
        if product == Product::Static { include_str!("static.air") } else { include_str!("linked.air") };
    let text = text + &globals + EXECUTABLE + host;
    module(&with_linux_facts(text, target), &data)
}

/// Replaces each `$name` by that number of the target's table.
fn with_linux_facts(text: String, target: &Target) -> String {
    let facts = target.processor.isa().target.linux.iter();
    facts.fold(text, |text, (name, number)| text.replace(&format!("${name}"), &number.to_string()))
}

/// A `run` that prints the result of the top-level code.
fn print_result(decls: &Declarations) -> Result<String, Diagnostic> {
    let result = decls.main.and_then(|main| decls.signature_of(main).results.first().copied());
    let mut globals = String::new();
    let (returns, put) = match result {
        Some(ty @ (Type::Ptr | Type::Ref | Type::Func | Type::Str)) => {
            ("-> i64".to_owned(), format!("call put_{ty}"))
        }
        Some(ty) if ty.is_shown_as_bits() => {
            // A global takes a value of any type to memory, with no row for that.
            let put = format!("global.set result\naddr result\npush i64 {}\ncall put_bits", ty.bytes());
            globals = format!("global result: {ty}");
            (format!("-> {ty}"), put)
        }
        Some(ty) if PRINTING.contains(&format!("fn put_{ty}(")) => {
            (format!("-> {ty}"), format!("call put_{ty}"))
        }
        Some(ty) => {
            let message =
                format!("the program's result has the type {ty}, which a built program cannot print");
            return Err(Diagnostic::new(Code::Unsupported, message));
        }
        None => (String::new(), "call put_null".to_owned()),
    };
    let call = if decls.main.is_some() { "call program" } else { "" };
    let print = if decls.is_command() { "push i32 0".to_owned() } else { format!("{put}\ncall finish") };
    Ok(format!(
        "import fn program() {returns}
        {globals}
        fn run() -> i32 {{
          slot space: 1024
          push i32 1
          addr space
          call open
          {call}
          {print}
        }}\n"
    ))
}

/// A `run` that leaves the exit status to the program's `main`.
fn call_entry(signature: &Signature) -> String {
    let arguments = if signature.params.is_empty() { "" } else { "call arguments" };
    let status = if signature.results.is_empty() { "push i32 0" } else { "" };
    format!(
        "import fn program{signature}
        fn run() -> i32 {{
          {arguments}
          call program
          {status}
        }}\n"
    )
}

/// The table of `output.air`. Only characters of the basic plane steer a terminal.
fn escapes() -> Vec<u8> {
    const ROW_BYTES: usize = 16;
    let (mut table, mut buffer) = (Vec::new(), [0; 4]);
    for c in '\0'..='\u{ffff}' {
        let text = &*c.encode_utf8(&mut buffer);
        let shown = printable(text);
        if shown != text {
            let end = table.len() + ROW_BYTES;
            table.extend(text.bytes().fold(0, |utf8, byte| utf8 << 8 | u32::from(byte)).to_le_bytes());
            table.extend(shown.bytes());
            table.resize(end, 0);
        }
    }
    table.extend(u32::MAX.to_le_bytes());
    table
}

pub(super) fn add_syscall(unit: &mut Unit) -> ItemId {
    unit.add_local("airloom.syscall", Content::Code((unit.processor.isa().files.system_call)()))
}

/// Has the process call `start` with its first stack pointer, and exit with the result.
pub(super) fn add_entry(unit: &mut Unit, start: ItemId) {
    let mut code = (unit.processor.isa().files.process_entry)();
    let links = code.relocations.drain(..).map(|call| Link::of(call, start)).collect();
    let entry = unit.add_local("airloom.entry", Content::Code(code));
    (unit.items[entry].links, unit.entry) = (links, Some(entry));
}
