//! The intrinsics, sorted by their descriptors, and what trying an `eval` tells about it.

use std::sync::LazyLock;

use airloom::catalog::{
    Access, Capabilities, Constant, Intrinsic, IntrinsicInfo, Opcode, OperandKind, Regions, Role, Type,
    TypeSpec,
};

use crate::common::configurations::{CONFIGURATIONS, Configuration};
use crate::common::values::{core_edges, edges, list, product, settling};

/// The least and greatest operands that the generator gives an operation that should not trap.
pub const TAME: [&str; 2] = ["1", "32767"];

/// The immediates with which a row that takes some is used.
const IMMEDIATES: [[u32; 2]; 4] = [[0, 1], [1, 7], [3, 16], [37, 64]];

/// One result of a row with an `eval`.
pub struct Operation {
    /// The instruction, and those that discard its other results.
    pub name: &'static str,
    pub params: Vec<Type>,
    pub result: Type,
    pub traps: bool,
    pub compares: bool,
    /// For each parameter: whether the sign or payload of a NaN there can show in the result.
    pub shows_nan: Vec<bool>,
    /// For each parameter: whether any value is safe there, while the others are tame.
    pub takes_any: Vec<bool>,
    /// Whether a tame float need not be a whole number.
    pub takes_fractions: bool,
    /// The last operands with which it never traps.
    pub safe_last: Vec<&'static str>,
}

impl Operation {
    pub fn has_wide_types(&self) -> bool {
        self.params.iter().chain([&self.result]).any(|ty| ty.is_wide())
    }
}

pub struct MemoryRow {
    pub name: &'static str,
    pub access: Access,
    pub ty: Type,
    pub stores: bool,
}

#[derive(Default)]
pub struct Rows {
    pub operations: Vec<Operation>,
    pub accesses: Vec<MemoryRow>,
    /// Those that the runtime carries out, such as bulk memory and table operations.
    pub services: Vec<&'static IntrinsicInfo>,
}

/// What each configuration supports. Programs keep to what all of them do.
static SUPPORT: LazyLock<Vec<Capabilities>> =
    LazyLock::new(|| CONFIGURATIONS.iter().map(Configuration::capabilities).collect());

pub fn is_supported(ty: Type) -> bool {
    SUPPORT.iter().all(|set| set.has_type(ty))
}

pub fn has_exceptions() -> bool {
    SUPPORT.iter().all(|set| set.has_opcode(Opcode::Catch))
}

/// Whether programs may use memory of any kind, and tables.
pub fn has_memory() -> bool {
    !ROWS.accesses.is_empty()
}

pub static ROWS: LazyLock<Rows> = LazyLock::new(|| {
    let mut rows = Rows::default();
    let everywhere = Intrinsic::built_in().filter(|&row| SUPPORT.iter().all(|set| set.has(row)));
    for info in everywhere.map(Intrinsic::info).filter(|info| info.backends.is_empty()) {
        let name = info.name;
        match (info.role, info.results, info.params) {
            // What lies in memory is no `func`, and a `func`'s bits differ between runs.
            (Role::Load(_) | Role::Store(_), ..)
                if info.params.iter().chain(info.results).any(|&it| it == TypeSpec::Fixed(Type::Func)) => {}
            (Role::Load(access), &[TypeSpec::Fixed(ty)], _)
            | (Role::Store(access), _, &[_, TypeSpec::Fixed(ty)]) => {
                rows.accesses.push(MemoryRow { name, access, ty, stores: info.results.is_empty() });
            }
            _ if info.eval.is_some() => {
                let count = info.operands.len();
                for immediates in &IMMEDIATES[..if count == 0 { 1 } else { IMMEDIATES.len() }] {
                    let study = |kept| study(info, &immediates[..count], kept);
                    rows.operations.extend((0..info.results.len()).map(study));
                }
            }
            // exceptions.rs writes those.
            _ if info.operands.contains(&OperandKind::Tag) => {}
            (Role::None, ..) if info.results.len() <= 1 && takes_any_arguments(info) => {
                rows.services.push(info)
            }
            _ => {}
        }
    }
    rows
});

/// Whether a row is safe, and gives the same in every run, on what the generator makes up. Of those that follow a
/// pointer, that is known only of the ones that update one value there.
fn takes_any_arguments(info: &IntrinsicInfo) -> bool {
    let updates_one_value = matches!((info.params, info.results), ([TypeSpec::Fixed(Type::Ptr), values @ ..], [old])
        if !values.is_empty() && values.iter().all(|value| value == old) && *old != TypeSpec::Fixed(Type::Ptr));
    // A pointer may reach the host's state, so every row that follows one has this region.
    let reaches_host = info.effects.reads.with(info.effects.writes).overlaps(Regions::HOST);
    // Any other raw row takes an address for something else, or shows it, and addresses differ between runs.
    !reaches_host && !info.raw || updates_one_value && info.effects.writes.overlaps(Regions::RAW)
}

fn study(info: &'static IntrinsicInfo, immediates: &[u32], kept: usize) -> Operation {
    let result = info.results[kept].or(Type::Bool);
    let imm = immediates.iter().rfold(0, |imm, &next| imm << 32 | u64::from(next));
    let mut code = format!("{} {}", info.name, list(immediates)).trim_end().to_owned();
    code += &settling(info);
    code += &" | drop".repeat(info.results.len() - kept - 1);
    code += &" | slide 1, 1".repeat(kept);
    let params: Vec<Type> = info.params.iter().map(|slot| slot.or(result)).collect();
    // The result's bits, with all NaNs alike; `None` for a trap. Strings count as empty.
    let evaluate = |literals: &[&str]| {
        let argument = |(&ty, text): (&Type, &&str)| Constant::parse(ty, text).unwrap_or(Constant::zero(ty));
        let mut slots = Vec::from_iter(params.iter().zip(literals).map(argument).flat_map(Constant::words));
        let words =
            |count: usize| info.results[..count].iter().map(|it| it.or(result).words()).sum::<usize>();
        slots.resize(slots.len().max(words(info.results.len())), 0);
        // SAFETY: there are slots for the parameters and the results, and each holds a valid value of its type.
        let status = unsafe { info.eval.unwrap()(slots.as_mut_ptr(), imm, std::ptr::null_mut()) };
        let bits = &slots[words(kept)..words(kept + 1)];
        let is_nan = result == Type::F32 && f32::from_bits(bits[0] as u32).is_nan()
            || result == Type::F64 && f64::from_bits(bits[0]).is_nan();
        status.into_result().ok().map(|()| if is_nan { Vec::new() } else { bits.to_vec() })
    };
    let with = |index: usize, there: Vec<&'static str>, elsewhere: fn(Type) -> Vec<&'static str>| {
        product(
            params
                .iter()
                .enumerate()
                .map(|(at, &ty)| if at == index { there.clone() } else { elsewhere(ty) }),
        )
    };
    let never_traps = |rows: Vec<Vec<&str>>| rows.iter().all(|row| evaluate(row).is_some());
    let shows_nan = |index: usize| {
        let results =
            |nan| with(index, vec![nan], core_edges).iter().map(|row| evaluate(row)).collect::<Vec<_>>();
        params[index].is_float() && results("nan") != results("-nan:0x1")
    };
    let takes_any = |index: usize| never_traps(with(index, edges(params[index]), |_| TAME.to_vec()));
    let mut safe_last = params.last().filter(|_| info.effects.traps).map_or(Vec::new(), |&ty| edges(ty));
    safe_last.retain(|literal| never_traps(with(params.len() - 1, vec![literal], core_edges)));
    Operation {
        name: code.leak(),
        result,
        traps: info.effects.traps,
        compares: info.role == Role::Compare,
        shows_nan: (0..params.len()).map(shows_nan).collect(),
        takes_any: (0..params.len()).map(takes_any).collect(),
        takes_fractions: never_traps(vec![
            params.iter().map(|ty| if ty.is_float() { "1.5" } else { TAME[0] }).collect(),
        ]),
        safe_last,
        params,
    }
}
