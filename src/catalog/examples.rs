//! The examples of rows, and the test that an outside table gets from its own. Values are spelled as in AIR text.

use super::rows::Str;
use super::{Constant, IntrinsicInfo, Regions, TrapKind, Type, pack, slots};

/// An intrinsic's check on its own meaning.
#[derive(Debug)]
#[non_exhaustive]
pub struct Example {
    /// What is written after the instruction's name.
    pub immediates: &'static [u32],
    /// The arguments. `null` stands for the address of a buffer.
    pub arguments: &'static [&'static str],
    /// The results or trap.
    pub outcome: Result<&'static [&'static str], TrapKind>,
    /// The memory that arguments point to.
    pub buffers: &'static [Buffer],
}

/// The memory that an argument of an [`Example`] points to. It is aligned to 16 bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// The index of that argument.
    pub argument: usize,
    /// What it holds before the operation.
    pub before: &'static [u8],
    /// What it must hold afterwards.
    pub after: &'static [u8],
}

/// An opcode's check on its own meaning.
#[derive(Debug)]
#[non_exhaustive]
pub struct OpcodeExample {
    /// What is written after the instruction's name. A label is called `target`.
    pub operands: &'static [&'static str],
    /// What it pops, deepest first.
    pub arguments: &'static [(Type, &'static str)],
    /// Whether control goes to the label.
    pub jumps: bool,
    /// What it leaves, or its trap.
    pub outcome: Result<&'static [(Type, &'static str)], TrapKind>,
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
        match (info.params[index].or(Type::Bool), example.buffers.iter().position(|it| it.argument == index))
        {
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
    let spell = |result: Constant| {
        Some(result.literal().to_string()).filter(|text| !text.contains("nan")).unwrap_or("nan".into())
    };
    Vec::from_iter(results.map(spell)).join(", ")
}
