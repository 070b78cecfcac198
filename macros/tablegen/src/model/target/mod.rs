//! A target, from its folder of tables: registers, calling conventions, instruction rows and selection rules.

pub mod abi;
pub mod iced;
pub mod idioms;
pub mod moves;
pub mod registers;
pub mod rows;
pub mod select;

use super::intrinsics::Intrinsic;
use super::names::Named;
use crate::error::{Locate, Result, lookup};
use crate::schema::Text;
use crate::schema::target::TargetTable;
use crate::table::Tables;
use abi::Abi;
use registers::Registers;

/// The kinds of row that the selector emits by itself. A target has one row of each.
pub const CONTROL_KINDS: [&str; 9] =
    ["entry", "call", "trap_if", "jump", "branch", "switch", "return", "tail_call", "trap"];

pub struct Target {
    pub registers: Registers,
    pub abis: Vec<Abi>,
    /// Indices into `abis`.
    pub program_abi: usize,
    pub host_abi: usize,
    pub index_scales: Vec<u8>,
    pub padding: u8,
    pub rows: Vec<rows::Row>,
    /// The row of each of [`CONTROL_KINDS`].
    pub control: Vec<usize>,
    pub moves: Vec<moves::Moves>,
    pub idioms: Vec<idioms::Idiom>,
    pub rules: Vec<select::Rule>,
}

impl Target {
    pub fn load(tables: &Tables, folder: &str, intrinsics: &[Intrinsic], traps: &[Named]) -> Result<Target> {
        let file = |name: &str| tables.file(&format!("{folder}/{name}.toml"));
        let registers = Registers::load(file("registers")?)?;
        let conventions = format!("{folder}/abi");
        let abis = tables.folder(&conventions).map(|table| abi::load(table, &registers));
        let abis: Vec<Abi> = abis.collect::<Result<_>>()?;
        let rows = rows::load(file("instructions")?, &registers)?;
        let control = CONTROL_KINDS.iter().map(|kind| rows::only_of_kind(kind, &rows, file("instructions")?));
        let control = control.collect::<Result<_>>()?;

        let table = file("target")?;
        let written: TargetTable = table.parse()?;
        let convention = |name: &Text| {
            lookup("convention", name.get_ref(), abis.iter().map(|abi| abi.name.as_str())).at(&table.at(name))
        };
        let (program_abi, host_abi) = (convention(&written.program_abi)?, convention(&written.host_abi)?);
        abi::check_direct_entry(&abis[program_abi], &abis[host_abi]).at(&table.at(&written.program_abi))?;
        let moves = moves::load(table, &written.moves, &rows)?;

        let scope = select::Scope { registers: &registers, rows: &rows, intrinsics, traps };
        let idioms = idioms::load(table, &written.idioms, &scope)?;
        let rules = select::load(file("select")?, &scope)?;
        let TargetTable { index_scales, padding, .. } = written;
        Ok(Target {
            registers,
            abis,
            program_abi,
            host_abi,
            index_scales,
            padding,
            rows,
            control,
            moves,
            idioms,
            rules,
        })
    }
}
