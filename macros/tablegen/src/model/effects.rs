//! Holds the effects that a row declares against what its Rust does. The optimizer merges, moves and drops
//! operations by those declarations alone, and a dialect refuses only what says that it is `raw`.

use super::eval::Eval;
use super::intrinsics::Intrinsic;
use super::reach::{Reach, is_among};
use crate::error::{Checked, refuse};

/// The region of whatever a pointer reaches.
pub const RAW: &str = "raw";

/// The region of the host's own state.
pub const HOST: &str = "host";

/// A pointer may point into these, so an access to [`RAW`] is one to them too.
pub const REACHED_BY_POINTERS: [&str; 3] = ["globals", "bindings", HOST];

/// The kinds of operand that name a part of the state, and its region.
const REGION_OF_OPERAND: [(&str, &str); 6] = [
    ("local", "locals"),
    ("binding", "bindings"),
    ("global", "globals"),
    ("table", "tables"),
    ("elements", "tables"),
    ("segment", "memory"),
];

/// The methods of `cx`, by the region that they touch. A trailing `*` matches any ending.
const REGION_OF_METHODS: [(&str, &str); 3] = [
    ("memory_* segment_* bytes*", "memory"),
    ("table* elements_*", "tables"),
    ("spend_fuel check_interrupt make_*", "budget"),
];

/// The regions as written. If they have [`RAW`], they end with it and with all that a pointer reaches.
pub fn with_reached(mut regions: Vec<String>) -> Vec<String> {
    if regions.iter().any(|region| region == RAW) {
        regions.retain(|region| region != RAW && !REACHED_BY_POINTERS.contains(&&**region));
        regions.push(RAW.to_owned());
        regions.extend(REACHED_BY_POINTERS.map(str::to_owned));
    }
    regions
}

/// The region of the first operand that names a part of the state.
pub fn region_of_operands(row: &Intrinsic) -> Option<&'static str> {
    let region = |kind: &str| REGION_OF_OPERAND.iter().find(|entry| entry.0 == kind).map(|entry| entry.1);
    row.operands.iter().find_map(|operand| region(operand.kind.name))
}

/// Which of the keys a row has, even if only as `[]`.
#[derive(Clone, Copy)]
pub struct Declared {
    pub reads: bool,
    pub writes: bool,
}

pub fn check(row: &Intrinsic, declared: Declared) -> Checked<()> {
    let name = &row.name;
    if row.touches(RAW) && !row.raw {
        refuse!("`{name}` touches the region `raw`, so it needs `raw = true`");
    }
    let Some(code) = row.code() else { return Ok(()) };
    let (reach, is_run) = (&code.reach, row.has_run());
    let has_pointer = row.slots().flatten().any(|ty| ty.name == "ptr");
    if reach.is_unsafe && (is_run || has_pointer || reach.makes_pointer) {
        check_pointer_access(row, code, declared)?;
    } else if is_run && has_pointer && !row.raw {
        refuse!("`{name}` handles a `ptr`, so it needs `raw = true`");
    } else if reach.is_ordered && row.writes.is_empty() {
        refuse!("`{name}` has a `static` or an atomic access, so it needs `writes = [\"{HOST}\"]`");
    }
    if is_run { check_run(row, reach, declared) } else { Ok(()) }
}

fn check_run(row: &Intrinsic, reach: &Reach, declared: Declared) -> Checked<()> {
    let name = &row.name;
    let undeclared = |method: &String| {
        let &(_, region) = REGION_OF_METHODS.iter().find(|entry| is_among(method, entry.0))?;
        (!row.touches(region)).then(|| (method.clone(), region))
    };
    // Only the context has true handles to give; any other is made from bits.
    let forged = row.results.iter().flatten().find(|ty| ty.is_handle() && !reach.uses_context && !row.raw);
    if let Some(region) = region_of_operands(row).filter(|region| !row.touches(region)) {
        Err(format!(
            "an operand of `{name}` lies in the region `{region}`, which `reads` or `writes` must name"
        ))
    } else if let Some((method, region)) = reach.context_methods.iter().find_map(undeclared) {
        Err(format!("`cx.{method}` touches the region `{region}`, which `reads` or `writes` must name"))
    } else if let Some(ty) = forged {
        Err(format!("`{name}` makes a {} without `cx`, so it needs `raw = true`", ty.name))
    } else if row.results.is_empty() && row.writes.is_empty() && !row.traps {
        Err(format!("`{name}` has no result, so without `writes` it would be dropped"))
    } else if !declared.reads && !declared.writes {
        Err(format!(
            "`{name}` has a `run`, so it needs `reads` or `writes`; `reads = []` says that its result never changes"
        ))
    } else {
        Ok(())
    }
}

fn check_pointer_access(row: &Intrinsic, code: &Eval, declared: Declared) -> Checked<()> {
    let reach = &code.reach;
    // Code of another crate cannot be seen here, so the row must say whether that writes.
    let may_hide_write = code.calls_foreign && !declared.writes;
    let (name, writes_raw) = (&row.name, row.writes.iter().any(|region| region == RAW));
    let (deed, need) = if !row.raw {
        ("reaches through a pointer", "`raw = true`")
    } else if writes_raw {
        return Ok(());
    } else if reach.is_ordered {
        ("makes an atomic or volatile access, which no other may pass", "`writes = [\"raw\"]`")
    } else if reach.may_change_memory {
        ("may write through a pointer", "`writes = [\"raw\"]`; a row that only reads casts to `*const`")
    } else if may_hide_write {
        ("hands a pointer to other code", "`writes = [\"raw\"]`, or `writes = []` if that only reads")
    } else if !row.touches(RAW) {
        ("reads through a pointer", "`reads = [\"raw\"]`")
    } else {
        return Ok(());
    };
    Err(format!("`{name}` {deed}, so it needs {need}"))
}
