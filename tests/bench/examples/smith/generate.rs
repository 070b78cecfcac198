//! Making a module that ends, and whose whole state can be seen from outside.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_encoder::{Encode, ExportKind, Function, RawSection, SectionId};
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices};
use wasmparser::{BinaryReader, FuncType, Parser, Payload, ValType};

/// The export that resets the count of calls and iterations, which wasm-smith only ever lowers.
pub const REFUEL: &str = "refuel";
pub const MEMORY: &str = "memory";
/// Less than any engine's depth of calls.
const FUEL: u32 = 300;

/// A module, and the names of its exports.
#[derive(Default)]
pub struct Case {
    pub bytes: Vec<u8>,
    pub functions: Vec<(String, Vec<ValType>)>,
    pub globals: Vec<String>,
    /// For each table, a function that tells whether an element is null.
    pub tables: Vec<String>,
}

impl Case {
    pub fn new(random: &mut Rng) -> Option<Case> {
        let mut entropy = vec![0; 1 << 14];
        random.fill(&mut entropy);
        let mut module = wasm_smith::Module::new(config(random), &mut Unstructured::new(&entropy)).ok()?;
        let fuel = module.ensure_termination(FUEL).expect("every function is valid");
        Some(expose(&module.to_bytes(), fuel).expect("wasm-smith's module parses"))
    }
}

/// All that Airloom accepts. Modules differ in their mix, since with everything allowed most code would
/// follow a branch or a trap, and never run.
fn config(random: &mut Rng) -> Config {
    use InstructionKind::*;
    let mut kinds = vec![if random.bool() { Numeric } else { NumericInt }, Variable, Parametric];
    let optional = [(Control, 75), (Vector, 80), (Memory, 70), (Reference, 30), (Table, 30)];
    kinds.extend(optional.into_iter().filter(|&(_, percent)| random.u8(..100) < percent).map(|it| it.0));
    // Segments at random offsets seldom fit, unless traps are avoided.
    let disallow_traps = random.u8(..100) < 60;
    let segments = if disallow_traps || random.u8(..4) == 0 { 4 } else { 0 };
    Config {
        allowed_instructions: InstructionKinds::new(&kinds),
        disallow_traps,
        canonicalize_nans: true,
        export_everything: true,
        allow_start_export: random.u8(..8) == 0,
        min_types: 3,
        min_funcs: random.usize(1..=5),
        min_globals: random.usize(..6),
        min_memories: 1,
        min_tables: random.u32(..2),
        min_element_segments: segments / 4,
        max_imports: 0,
        max_instructions: 40 << random.u32(..4),
        max_tables: 3,
        max_table_elements: 24,
        max_elements: 12,
        max_element_segments: segments,
        max_data_segments: segments,
        max_memory32_bytes: 2 << 16,
        memory_max_size_required: true,
        table_max_size_required: true,
        memory_offset_choices: MemoryOffsetChoices(95, 4, 1),
        compact_imports_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    }
}

/// Entries to add to the end of each section.
#[derive(Default)]
struct Additions(Vec<(SectionId, Vec<u8>)>);

impl Additions {
    fn add(&mut self, section: SectionId, write: impl FnOnce(&mut Vec<u8>)) {
        let mut entry = Vec::new();
        write(&mut entry);
        self.0.push((section, entry));
    }

    fn export(&mut self, name: String, kind: ExportKind, index: u32) -> String {
        self.add(SectionId::Export, |entry| {
            name.encode(entry);
            kind.encode(entry);
            index.encode(entry);
        });
        name
    }

    fn function(&mut self, name: String, index: u32, ty: u32, body: &Function) -> String {
        self.add(SectionId::Function, |entry| ty.encode(entry));
        self.add(SectionId::Code, |entry| body.encode(entry));
        self.export(name, ExportKind::Func, index)
    }

    fn apply(&self, bytes: &[u8]) -> wasmparser::Result<Vec<u8>> {
        let mut module = wasm_encoder::Module::new();
        for payload in Parser::new(0).parse_all(bytes) {
            let Some((id, range)) = payload?.as_section() else { continue };
            let mut data = bytes[range.start as usize..range.end as usize].to_vec();
            let added: Vec<_> = self.0.iter().filter(|it| it.0 as u8 == id).map(|it| &it.1[..]).collect();
            if !added.is_empty() {
                let (mut reader, mut count) = (BinaryReader::new(&data, 0), Vec::new());
                (reader.read_var_u32()? + added.len() as u32).encode(&mut count);
                data = [&count, reader.read_bytes(reader.bytes_remaining())?, &added.concat()].concat();
            }
            module.section(&RawSection { id, data: &data });
        }
        Ok(module.finish())
    }
}

/// Exports everything under a known name. That includes the globals into which wasm-smith mixes dropped values.
fn expose(bytes: &[u8], fuel: u32) -> wasmparser::Result<Case> {
    let (mut types, mut functions, mut tables) = (Vec::<FuncType>::new(), Vec::<u32>::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::TypeSection(it) => types = it.into_iter_err_on_gc_types().collect::<Result<_, _>>()?,
            Payload::FunctionSection(it) => functions = it.into_iter().collect::<Result<_, _>>()?,
            Payload::TableSection(it) => tables = it.count(),
            _ => {}
        }
    }
    let (mut case, mut additions) = (Case::default(), Additions::default());
    for (index, &ty) in (0..).zip(&functions) {
        let name = additions.export(format!("function {index}"), ExportKind::Func, index);
        case.functions.push((name, types[ty as usize].params().to_vec()));
    }
    // The fuel is the last global.
    for index in 0..=fuel {
        case.globals.push(additions.export(format!("global {index}"), ExportKind::Global, index));
    }
    additions.export(MEMORY.to_owned(), ExportKind::Memory, 0);

    let (next_type, next_function) = (types.len() as u32, functions.len() as u32);
    // The types `() -> ()` and `(i32) -> i32`.
    additions.add(SectionId::Type, |entry| entry.extend([0x60, 0, 0]));
    additions.add(SectionId::Type, |entry| entry.extend([0x60, 1, 0x7f, 1, 0x7f]));
    let mut body = Function::new([]);
    body.instructions().i32_const(FUEL as i32).global_set(fuel).end();
    additions.function(REFUEL.to_owned(), next_function, next_type, &body);
    for table in 0..tables {
        let (name, mut body) = (format!("is null in table {table}"), Function::new([]));
        body.instructions().local_get(0).table_get(table).ref_is_null().end();
        case.tables.push(additions.function(name, next_function + 1 + table, next_type + 1, &body));
    }
    Ok(Case { bytes: additions.apply(bytes)?, ..case })
}
