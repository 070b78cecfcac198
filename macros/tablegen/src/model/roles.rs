//! Holds what a row claims to be against the rest of it: its role, `commutative`, `opposite`, `mirror` and
//! `read_back`. Passes and backends act on those claims without running the `eval`.

use super::effects::{self, RAW};
use super::intrinsics::Intrinsic;
use super::types::{Slot, Type};
use crate::error::{Checked, refuse};
use crate::literal::Literal;

/// The roles that the backends implement themselves, so that their rows have no `eval` or `run`.
pub const STRUCTURAL: [&str; 8] = ["get", "set", "tee", "load", "store", "select", "allocate", "va_start"];

/// The roles of integer arithmetic, and the operator that each one's `eval` applies.
const ARITHMETIC: [(&str, &str); 9] = [
    ("add", "+"),
    ("subtract", "-"),
    ("multiply", "*"),
    ("and", "&"),
    ("or", "|"),
    ("xor", "^"),
    ("shift_left", "<<"),
    ("shift_right", ">>"),
    ("shift_right_signed", ">>"),
];

/// The roles that change an integer's width, with the types that each takes and gives.
const RESIZING: [(&str, [&str; 2]); 3] =
    [("extend_signed", ["i32", "i64"]), ("extend_unsigned", ["i32", "i64"]), ("wrap", ["i64", "i32"])];

/// Each comparison, its opposite among integers, and its mirror.
const COMPARISONS: [[&str; 3]; 6] = [
    ["==", "!=", "=="],
    ["!=", "==", "!="],
    ["<", ">=", ">"],
    ["<=", ">", ">="],
    [">", "<=", "<"],
    [">=", "<", "<="],
];

const NOT_COMMUTATIVE: [&str; 9] = ["-", "/", "%", "<<", ">>", "<", "<=", ">", ">="];

pub fn all() -> Vec<&'static str> {
    let others = ["compare", "not", "copy", "fill"].into_iter().chain(RESIZING.map(|role| role.0));
    STRUCTURAL.into_iter().chain(others).chain(ARITHMETIC.map(|role| role.0)).collect()
}

/// The operator, if the row's `eval` does nothing but apply one to its parameters in order, casts aside.
fn operator(row: &Intrinsic) -> Option<&str> {
    let applied = row.code()?.applied.as_ref()?;
    applied.operands.iter().eq(row.params.iter().map(|param| &param.0)).then_some(&applied.operator)
}

/// For a comparison of two integers or addresses, or of one with 0: its operator, and whether it is signed.
pub fn relation(row: &Intrinsic) -> Option<(&str, bool)> {
    let (applied, ty) = (row.code()?.applied.as_ref()?, row.params.first()?.1?);
    let operands = row.params.iter().map(|param| &*param.0).chain(["0"]).take(2);
    let is_plain = row.role == Some("compare") && is_integer(ty) && applied.operands.iter().eq(operands);
    is_plain.then(|| (&*applied.operator, ty.literal != Literal::Address && !is_cast_to_unsigned(row)))
}

fn is_integer(ty: Type) -> bool {
    matches!(ty.literal, Literal::Integer | Literal::Address)
}

fn is_cast_to_unsigned(row: &Intrinsic) -> bool {
    let cast = row.code().and_then(|code| code.applied.as_ref()?.first_cast.as_deref());
    cast.is_some_and(|ty| ty.starts_with('u'))
}

pub fn check(row: &Intrinsic) -> Checked<()> {
    let name = &row.name;
    if row.commutative && !matches!(&row.params[..], [(_, a), (_, b)] if a == b) {
        refuse!("`{name}` is commutative, so it needs two parameters of one type");
    }
    if let Some(operator) = operator(row).filter(|it| row.commutative && NOT_COMMUTATIVE.contains(it)) {
        refuse!("`{name}` cannot be commutative, since `{operator}` is not");
    }
    if matches!(row.role, Some("load" | "store")) != row.stored.is_some() {
        refuse!("`stored` goes with the roles `load` and `store`, and they with it");
    }
    let Some(role) = row.role else { return Ok(()) };
    let needs = match role {
        _ if STRUCTURAL.contains(&role) && row.meaning.is_some() => {
            vec![(false, "no `eval` or `run`, since the backends implement it".to_owned())]
        }
        "load" | "store" => needs_of_access(row, role),
        "get" | "set" | "tee" => needs_of_variable(row, role),
        "allocate" | "va_start" => needs_of_frame(row, role),
        "copy" | "fill" => needs_of_block(row, role),
        _ => needs_of_computation(row, role),
    };
    match needs.into_iter().find(|(is_met, _)| !is_met) {
        Some((_, need)) => Err(format!("`{name}` has the role `{role}`, so it needs {need}")),
        None => Ok(()),
    }
}

/// Whether each thing that a role needs is there, and how to ask for it.
type Needs = Vec<(bool, String)>;

fn param_types(row: &Intrinsic) -> Vec<Slot> {
    row.param_types().collect()
}

fn is(slot: Slot, name: &str) -> bool {
    slot.is_some_and(|ty| ty.name == name)
}

/// Whether its parameters and results have the types of these names.
fn has_signature(row: &Intrinsic, params: &[&str], results: &[&str]) -> bool {
    let names = row.slots().map(|slot| slot.map_or("any", |ty| ty.name));
    row.params.len() == params.len() && names.eq(params.iter().chain(results).copied())
}

fn need_of_region(row: &Intrinsic, is_write: bool, region: &str) -> (bool, String) {
    let (key, regions) = if is_write { ("writes", &row.writes) } else { ("reads", &row.reads) };
    (regions.iter().any(|it| it == region), format!("`{key} = [\"{region}\"]`"))
}

/// The type of what a load gives or a store takes.
fn accessed(row: &Intrinsic) -> Option<Type> {
    match (row.role?, &param_types(row)[..], &row.results[..]) {
        ("load", [_], &[value]) | ("store", &[_, value], []) => value,
        _ => None,
    }
}

fn needs_of_access(row: &Intrinsic, role: &str) -> Needs {
    let is_store = role == "store";
    let address = row.params.first().and_then(|param| param.1);
    let is_raw = is(address, "ptr");
    let has_offset = row.operands.len() == 1 && row.operands[0].is_immediate();
    let shape = if is_store { "an address and a value, and no result" } else { "an address, and one result" };
    vec![
        (
            accessed(row).is_some() && (is_raw || is(address, "i32")),
            format!("{shape}; an address is a ptr or an i32"),
        ),
        (accessed(row).map(|ty| ty.bytes) >= row.stored_bytes(), "a `stored` no wider than its value".into()),
        (row.raw == is_raw, "`raw = true` exactly if its address is a ptr".into()),
        need_of_region(row, is_store, if is_raw { RAW } else { "memory" }),
        (is_raw || row.traps, "`traps = true`, for an address outside the memory".into()),
        if is_raw {
            (row.operands.is_empty(), "no operands".into())
        } else {
            (has_offset, "`operands = [\"offset: number\"]`".into())
        },
    ]
}

fn needs_of_variable(row: &Intrinsic, role: &str) -> Needs {
    let (params, results, signature): (&[_], &[_], _) = match role {
        "get" => (&[], &["any"], "() -> any"),
        "set" => (&["any"], &[], "(value: any)"),
        _ => (&["any"], &["any"], "(value: any) -> any"),
    };
    let names_variable =
        matches!(&row.operands[..], [only] if matches!(only.kind.name, "local" | "binding" | "global"));
    vec![
        (has_signature(row, params, results), format!("the signature `{signature}`")),
        (names_variable, "one operand: a local, binding or global".into()),
        need_of_region(row, role != "get", effects::region_of_operands(row).unwrap_or_default()),
    ]
}

fn needs_of_block(row: &Intrinsic, role: &str) -> Needs {
    let (address, size, region) = if row.raw { ("ptr", "i64", RAW) } else { ("i32", "i32", "memory") };
    let types = [address, if role == "copy" { address } else { "i32" }, size];

    vec![
        (has_signature(row, &types, &[]), format!("the parameters ({}), and no result", types.join(", "))),
        need_of_region(row, true, region),
    ]
}

/// `allocate` and `va_start` both give an address in the frame.
fn needs_of_frame(row: &Intrinsic, role: &str) -> Needs {
    let (params, signature): (&[_], _) =
        if role == "allocate" { (&["i64"], "(bytes: i64) -> ptr") } else { (&[], "() -> ptr") };
    vec![
        (has_signature(row, params, &["ptr"]), format!("the signature `{signature}`")),
        (row.raw, "`raw = true`".into()),
        need_of_region(row, true, RAW),
    ]
}

fn needs_of_computation(row: &Intrinsic, role: &str) -> Needs {
    let params = param_types(row);
    let gives_bool = matches!(row.results[..], [result] if is(result, "bool"));
    let meaning = match ARITHMETIC.iter().find(|entry| entry.0 == role) {
        Some(&(_, wanted)) => {
            // Only an unsigned operand is filled with zeros.
            let is_unsigned = role == "shift_right";
            let fits = operator(row) == Some(wanted)
                && row.slots().all(|slot| slot.is_some_and(is_integer))
                && row.results == params[..1]
                && (wanted != ">>" || is_unsigned == is_cast_to_unsigned(row));
            let first = if is_unsigned { "a as $U" } else { "a" };
            (fits, format!("two integers, and an `eval` of the form `{first} {wanted} b`"))
        }
        None if let Some((_, [from, to])) = RESIZING.iter().find(|entry| entry.0 == role) => {
            (has_signature(row, &[from], &[to]), format!("the signature `(a: {from}) -> {to}`"))
        }
        None if role == "not" => {
            (gives_bool && operator(row) == Some("!"), "a bool, and the `eval` `!a`".into())
        }
        None if role == "select" => (
            has_signature(row, &["any", "any", "bool"], &["any"]),
            "the signature `(a: any, b: any, condition: bool) -> any`".into(),
        ),
        None => (gives_bool, "one result, a bool".into()),
    };
    let is_pure = !row.has_state() && !row.traps && row.operands.is_empty();
    vec![meaning, (is_pure, "no operands, effects or traps".into())]
}

/// Checks `other`, which `row` names as its `opposite` or `mirror`. They have one signature.
pub fn check_partner(row: &Intrinsic, key: &str, other: &Intrinsic) -> Checked<()> {
    let comparison = COMPARISONS.iter().find(|entry| Some(entry[0]) == operator(row));
    let (Some(&[own, opposite, mirror]), Some(found)) = (comparison, operator(other)) else { return Ok(()) };
    let cast = |row: &Intrinsic| row.code()?.applied.as_ref()?.first_cast.clone();
    let (wanted, is_order) = (if key == "mirror" { mirror } else { opposite }, own != mirror);
    if key == "opposite" && is_order && row.slots().flatten().any(Type::is_float) {
        Err(format!("`{own}` on floats has no `opposite`: for NaN, `{opposite}` is false as well"))
    } else if found != wanted || is_order && cast(row) != cast(other) {
        Err(format!("the `{key}` of `{own}` is `{wanted}` on the same type, which `{}` is not", other.name))
    } else {
        Ok(())
    }
}

/// Checks `load`, which `row` names as its `read_back`. The optimizer gives it the very value that was stored.
pub fn check_read_back(row: &Intrinsic, load: &Intrinsic) -> Checked<()> {
    let kinds = |row: &Intrinsic| Vec::from_iter(row.operands.iter().map(|operand| operand.kind.name));
    let fits = match (row.role, load.role) {
        (Some("set"), Some("get")) => true,
        (Some("store"), Some("load")) => {
            let is_whole = |row: &Intrinsic| accessed(row).map(|ty| ty.bytes) == row.stored_bytes();
            accessed(row) == accessed(load) && is_whole(row) && is_whole(load)
        }
        _ => false,
    };
    if fits && kinds(row) == kinds(load) && row.writes == load.reads {
        Ok(())
    } else {
        Err(format!("`{}` does not give back the whole value that `{}` writes", load.name, row.name))
    }
}

/// Checks `twin`, which `row` names as its `unchecked`.
pub fn check_unchecked(row: &Intrinsic, twin: &Intrinsic) -> Checked<()> {
    let is_arithmetic = matches!(twin.role, Some("add" | "subtract" | "multiply"));
    if is_arithmetic && row.signature == twin.signature && row.traps && !row.has_state() {
        Ok(())
    } else {
        Err(format!("`{}` must only add a trap to a sum, difference or product of its signature", row.name))
    }
}

/// Checks `twin`, which `row` names as its `by_one_count`.
pub fn check_by_one_count(row: &Intrinsic, twin: &Intrinsic) -> Checked<()> {
    let fits = matches!(param_types(twin)[..], [lanes, count] if is(lanes, "v128") && is(count, "i32"));
    if fits && row.role.is_some_and(|role| role.starts_with("shift")) {
        Ok(())
    } else {
        Err("`by_one_count` goes with a shift, and names a row that takes a v128 and an i32".into())
    }
}
