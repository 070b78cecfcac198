//! A target, from its folder of tables: registers, calling conventions, instruction rows and selection rules.

pub mod abi;
pub mod encodings;
pub mod feature_sets;
pub mod iced;
pub mod idioms;
mod instructions;
pub mod moves;
pub mod registers;
pub mod rows;
pub mod select;
mod vex;
pub mod words;

use super::intrinsics::Intrinsic;
use super::names::Named;
use crate::error::{Locate, Result, lookup, word};
use crate::schema::target::{RegisterTable, TargetTable};
use crate::table::{Table, Tables};
use abi::Abi;
use registers::Registers;
use rows::CONTROL_KINDS;

/// The folder of each target.
pub const FOLDERS: [&str; 2] = ["x86_64", "aarch64"];

/// What the runtime of a built program must know of Linux.
const LINUX_FACTS: [&str; 11] = [
    "exit_group",
    "getpid",
    "getrlimit",
    "ioctl",
    "kill",
    "ppoll",
    "rt_sigaction",
    "setrlimit",
    "sigaltstack",
    "write",
    "saved_stack_pointer",
];

/// What a target's encodings are read by.
pub enum Encoder {
    Iced(iced::Codes),
    Words(words::Vocabulary),
}

pub struct Target {
    pub folder: &'static str,
    /// Its `target.toml`.
    pub facts: TargetTable,
    pub encoder: Encoder,
    pub registers: Registers,
    pub abis: Vec<Abi>,
    /// Indices into `abis`.
    pub program_abi: usize,
    pub host_abi: usize,

    pub rows: Vec<rows::Row>,
    /// The row of each of [`CONTROL_KINDS`].
    pub control: Vec<usize>,
    pub moves: Vec<moves::Moves>,
    pub idioms: Vec<idioms::Idiom>,
    pub rules: Vec<select::Rule>,
}

impl Target {
    pub fn load(
        tables: &Tables,
        folder: &'static str,
        intrinsics: &[Intrinsic],
        traps: &[Named],
    ) -> Result<Target> {
        let file = |name: &str| tables.file(&format!("{folder}/{name}.toml"));
        let table = file("target")?;
        let written: TargetTable = table.parse()?;
        check_linux_facts(table, &written)?;
        let encoder = match table.read(&written.encoder, |name| word("encoder", name, &["iced", "words"]))? {
            "iced" => Encoder::Iced(iced::Codes::new()),
            _ => Encoder::Words(words::load_vocabulary(file("fields")?)?),
        };

        let registers = load_registers(file("registers")?, &encoder)?;
        let conventions = format!("{folder}/abi");
        let abis = tables.folder(&conventions).map(|table| abi::load(table, &registers));
        let abis: Vec<Abi> = abis.collect::<Result<_>>()?;
        let rows = instructions::load(file("instructions")?, &registers, &encoder)?;
        let control = CONTROL_KINDS.iter().map(|kind| rows::only_of_kind(kind, &rows, file("instructions")?));
        let control = control.collect::<Result<_>>()?;

        let convention =
            |name| table.read(name, |name| lookup("convention", name, abis.iter().map(|abi| &*abi.name)));
        let (program_abi, host_abi) = (convention(&written.program_abi)?, convention(&written.host_abi)?);
        abi::check_direct_entry(&abis[program_abi], &abis[host_abi]).at(&table.at(&written.program_abi))?;
        let moves = moves::load(table, &written.moves, &rows)?;

        let scope = select::Scope { registers: &registers, rows: &rows, intrinsics, traps };
        let idioms = idioms::load(table, &written.idioms, &scope)?;
        let rules = select::load(file("select")?, &scope, Vec::new())?;
        let rules = select::load(file("select_vectors")?, &scope, rules)?;
        Ok(Target {
            folder,
            facts: written,
            encoder,
            registers,
            abis,
            program_abi,
            host_abi,
            rows,
            control,
            moves,
            idioms,
            rules,
        })
    }
}

fn load_registers(table: &Table, encoder: &Encoder) -> Result<Registers> {
    let written: RegisterTable = table.parse()?;
    if let Encoder::Iced(_) = encoder {
        iced::check_register_table(table, &written)?;
    }
    Registers::load(table, written)
}

fn check_linux_facts(table: &Table, written: &TargetTable) -> Result<()> {
    let (facts, location) = (&written.linux, table.at(&written.linux));
    facts.keys().try_for_each(|name| word("fact", name, &LINUX_FACTS).map(drop)).at(&location)?;
    match LINUX_FACTS.iter().find(|&&name| !facts.contains_key(name)) {
        Some(name) => Err(location.error(format!("`linux` needs a number for `{name}`"))),
        None => Ok(()),
    }
}
