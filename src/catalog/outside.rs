//! The tables of other crates: the macro that brings one in, the registry of their rows, and the test of their
//! examples.

use std::sync::{Mutex, OnceLock, PoisonError};

pub use airloom_macros::outside_table;

use super::rows::Str;
use super::{
    Constant, Example, Intrinsic, IntrinsicInfo, Keyword, Opcode, Regions, SsaOp, Type, pack, slots,
};
use crate::base::without_fork;
use crate::diag::{Code, Diagnostic};

include!(concat!(env!("OUT_DIR"), "/with_types.rs"));

/// Brings in a table of intrinsics, by its path from the crate's root. Give it a module of its own.
///
/// It defines `register()`, and the struct `Rows` which that returns, with a field per intrinsic. Each row's
/// examples become a test of your crate.
#[macro_export]
macro_rules! intrinsics {
    ($path:literal) => {
        $crate::__with_types!($crate::catalog::outside::outside_table, $path);
    };
}

const MOST_ROWS: usize = 4096;
/// Filled from the start. Reading one takes no lock.
static ROWS: [OnceLock<&IntrinsicInfo>; MOST_ROWS] = [const { OnceLock::new() }; _];
static REGISTERING: Mutex<()> = Mutex::new(());

/// How many rows are registered.
pub(super) fn count() -> usize {
    ROWS.iter().take_while(|entry| entry.get().is_some()).count()
}

#[cold]
pub(super) fn info(intrinsic: Intrinsic) -> &'static IntrinsicInfo {
    ROWS[usize::from(intrinsic.0) - Intrinsic::FIRST_OUTSIDE]
        .get()
        .expect("an id is made only by registering it")
}

impl Intrinsic {
    /// Gives the rows of another crate their ids: all of them or none, and the same ones every time.
    ///
    /// # Safety
    /// Each must describe its `eval` truthfully.
    #[doc(hidden)]
    pub unsafe fn register<const N: usize>(
        rows: &'static [IntrinsicInfo; N],
    ) -> Result<[Intrinsic; N], Diagnostic> {
        let is_reserved = |name: &&str| {
            Opcode::from_name(name).is_some()
                || Keyword::from_name(name).is_some()
                || SsaOp::from_name(name).is_some()
        };
        if let Some(name) = rows.iter().map(|row| row.name).find(is_reserved) {
            let message = format!("`{name}` has a meaning in AIR or SSA text");
            return Err(Diagnostic::new(Code::DuplicateName, message));
        }
        let first = without_fork(|| add(rows))?;
        Ok(std::array::from_fn(|index| Intrinsic((first + index) as u16)))
    }
}

/// Adds the rows unless they are there already, and gives the id of the first.
fn add(rows: &'static [IntrinsicInfo]) -> Result<usize, Diagnostic> {
    let _guard = REGISTERING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = rows.iter().find_map(|row| Intrinsic::named(row.name)) {
        if std::ptr::eq(known.info(), &rows[0]) {
            return Ok(known.0.into());
        }
        let message = format!("another table already has an intrinsic called `{}`", known.name());
        return Err(Diagnostic::new(Code::DuplicateName, message));
    }
    let taken = count();
    if taken + rows.len() > MOST_ROWS {
        let message = format!("other crates can register {MOST_ROWS} intrinsics in all");
        return Err(Diagnostic::new(Code::Limit, message));
    }
    for (entry, row) in ROWS[taken..].iter().zip(rows) {
        _ = entry.set(row);
    }
    Ok(Intrinsic::FIRST_OUTSIDE + taken)
}

const BUFFER_ALIGNMENT: usize = 16;

/// Runs the examples of an outside row on its handler, which is what each backend calls.
///
/// # Safety
/// The descriptor must describe its `eval` truthfully, and the examples must be valid uses of it.
///
/// # Panics
/// If one does not hold. The message starts with `location`.
pub unsafe fn test_examples(info: &IntrinsicInfo, location: &str) {
    let check = |example: &Example, order: &[usize], how: &str| {
        // SAFETY: the caller's promise.
        if let Err(found) = unsafe { run(info, example, order) } {
            let (name, arguments) = (info.name, example.arguments.join(", "));
            panic!("{location}: the example of `{name}` on ({arguments}) does not hold{how}: {found}");
        }
    };
    for example in info.examples {
        let as_written = Vec::from_iter(0..info.params.len());
        check(example, &as_written, "");
        if info.effects.writes == Regions::NONE {
            check(example, &as_written, " when it is repeated, so the row needs `writes`");
        }
        if info.commutative {
            check(example, &[1, 0], " with its arguments exchanged, so the row is not `commutative`");
        }
    }
}

/// Passes the example's arguments in the given order. The error says what happened in place of what it expects.
///
/// # Safety
/// As for [`test_examples`].
unsafe fn run(info: &IntrinsicInfo, example: &Example, order: &[usize]) -> Result<(), String> {
    let constant = |ty, text| Constant::parse(ty, text).expect("the build has checked each literal");
    let strings = Vec::from_iter(example.arguments.iter().map(|text| Str::new(unquoted(text))));
    let mut rooms =
        Vec::from_iter(example.buffers.iter().map(|it| vec![0; it.before.len() + BUFFER_ALIGNMENT]));
    let mut memories =
        Vec::from_iter(rooms.iter_mut().zip(example.buffers).map(|(room, it)| aligned(room, it.before)));

    let mut words = Vec::new();
    for &index in order {
        let buffer = example.buffers.iter().position(|it| it.argument == index);
        match (info.params[index].or(Type::Bool), buffer) {
            (_, Some(buffer)) => words.push(memories[buffer].as_mut_ptr().expose_provenance() as u64),
            (Type::Str, _) => words.push((&raw const strings[index]).expose_provenance() as u64),
            (ty, _) => words.extend(constant(ty, example.arguments[index]).words()),
        }
    }
    words.resize(words.len().max(info.words(Type::Bool).1), 0);
    let handler = info.eval.expect("an outside row has a handler");
    let imm = pack(example.immediates.iter().map(|&it| it.into()));
    // SAFETY: the slots hold a valid value for each parameter, and have room for the results.
    let status = unsafe { handler(words.as_mut_ptr(), imm, std::ptr::null_mut()) };

    let types = || info.results.iter().map(|ty| ty.or(Type::Bool));
    let found = status.into_result().map(|()| spelled(slots::unpack(types(), &words)));
    let expected =
        example.outcome.map(|texts| spelled(types().zip(texts).map(|(ty, text)| constant(ty, text))));
    if found != expected {
        let [found, expected] = [found, expected].map(|it| it.unwrap_or_else(|kind| format!("trap {kind}")));
        return Err(format!("it gives {found}, not {expected}"));
    }
    match memories.iter().zip(example.buffers).find(|(memory, buffer)| ***memory != *buffer.after) {
        Some((memory, buffer)) => Err(format!("it leaves the bytes {memory:?}, not {:?}", buffer.after)),
        None => Ok(()),
    }
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
}

/// A copy of `contents` at an aligned place in `room`.
fn aligned<'a>(room: &'a mut [u8], contents: &[u8]) -> &'a mut [u8] {
    let start = room.as_ptr().addr().wrapping_neg() % BUFFER_ALIGNMENT;
    let place = &mut room[start..start + contents.len()];
    place.copy_from_slice(contents);
    place
}

/// Results as text, in which all NaNs are alike.
fn spelled(results: impl Iterator<Item = Constant>) -> String {
    let spell = |text: String| if text.contains("nan") { "nan".to_owned() } else { text };
    Vec::from_iter(results.map(Constant::literal).map(spell)).join(", ")
}
