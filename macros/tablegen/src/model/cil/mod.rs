//! The CIL backend's tables: every sequence of IL, checked against the stack effect that it must have.

pub mod code;
pub mod instructions;
pub mod library;

use code::{Reader, Vocabulary};
use instructions::Instruction;
use library::{Body, Library, Method, Op, Ty, Variable};

use super::family;
use super::intrinsics::Intrinsic;
use super::names::Named;
use super::opcodes::{Definition, Opcode};
use super::operands::Operand;
use super::types::{Slot, Type};
use crate::error::{Checked, Locate, Location, Result, lookup, unique};
use crate::schema::Text;
use crate::schema::cil::{CilTable, CilTypeRow};
use crate::table::Table;

/// What rows call this backend.
pub const NAME: &str = "cil";

/// The opcodes and the roles of intrinsics that `src/backend/cil/compile/function.rs` writes IL for.
const COMPILED: [&str; 15] = [
    "push",
    "label",
    "annotate",
    "intrinsic",
    "slide",
    "switch",
    "call",
    "call_indirect",
    "tail_call",
    "tail_call_indirect",
    "ret",
    "get",
    "set",
    "tee",
    "select",
];

pub struct Cil {
    pub library: Library,
    pub instructions: Vec<Instruction>,
    pub types: Vec<Held>,
    pub operations: Vec<Operation>,
}

/// How a type of AIR is held.
pub struct Held {
    pub air: Type,
    pub cil: Ty,
    /// Those of the row, under their keys.
    pub sequences: Vec<(&'static str, Body)>,
}

pub struct Operation {
    pub name: String,
    pub is_opcode: bool,
    /// Absent for one that the compiler writes.
    pub sequence: Option<Body>,
    /// Whether that is a call of a method that was made of its row.
    pub is_method: bool,
    pub written: String,
    location: Location,
}

/// What a sequence pops, what is written after its instruction, and what it pushes.
struct Shape<'a> {
    params: Vec<(String, Ty)>,
    operands: &'a [Operand],
    results: Vec<Ty>,
}

/// The rows of AIR.
#[derive(Clone, Copy)]
pub struct Air<'a> {
    pub intrinsics: &'a [Intrinsic],
    pub opcodes: &'a [Opcode],
    pub traps: &'a [Named],
}

pub fn load<'a>(tables: impl Iterator<Item = &'a Table>, air: Air) -> Result<Cil> {
    let files: Vec<(&Table, CilTable)> = tables.map(|it| Ok((it, it.parse()?))).collect::<Result<_>>()?;
    fn rows<'f, T>(
        files: &'f [(&Table, CilTable)],
        of: fn(&CilTable) -> &Vec<T>,
    ) -> impl Iterator<Item = (&'f Table, &'f T)>
    where
        T: 'f,
    {
        files.iter().flat_map(move |(table, file)| of(file).iter().map(move |row| (*table, row)))
    }
    let library = Library::of_classes(&Vec::from_iter(rows(&files, |it| &it.class)))?;
    let instructions = rows(&files, |it| &it.instruction).map(|it| Instruction::read(it.0, it.1, &library));
    let instructions = instructions.collect::<Result<_>>()?;
    let mut cil = Cil { library, instructions, types: Vec::new(), operations: Vec::new() };

    let mut bodies = Vec::new();
    for (table, row) in rows(&files, |it| &it.method) {
        let location = table.at(&row.declaration);
        for member in family::members(&row.types, &row.each).at(&location)? {
            let declaration = member.fill(row.declaration.get_ref()).at(&location)?;
            let method = cil.library.declare(&declaration, None, location.clone())?;
            if let Some(il) = &row.il {
                bodies.push((method, member.fill(il.get_ref()).at(&table.at(il))?, table.at(il)));
            }
        }
    }
    for (method, text, location) in bodies {
        cil.define(method, &code::words(&text), air).at(&location)?;
    }
    for (table, row) in rows(&files, |it| &it.types) {
        let held = cil.held(table, row, air)?;
        cil.types.push(held);
    }
    for (table, row) in rows(&files, |it| &it.operation) {
        let location = table.at(&row.name);
        for member in family::members(&row.types, &row.each).at(&location)? {
            let name = member.fill(row.name.get_ref()).at(&location)?;
            let (is_opcode, shape) = cil.shape_of(&name, air).at(&location)?;
            let written = member.fill(row.il.get_ref()).at(&table.at(&row.il))?;
            let methods = cil.library.methods.len();
            let sequence = Some(cil.sequence(&name, &written, shape, &table.at(&row.il), air)?);
            let (is_method, location) = (cil.library.methods.len() > methods, location.clone());
            cil.operations.push(Operation { name, is_opcode, sequence, is_method, written, location });
        }
    }
    for (table, name) in rows(&files, |it| &it.compiled) {
        cil.operations.push(compiled(name.get_ref(), table.at(name), air)?);
    }
    unique("operation", cil.operations.iter().map(|it| (it.name.clone(), &it.location)))?;
    unique("instruction", cil.instructions.iter().map(|it| (it.name.clone(), &it.location)))?;
    unique("class", cil.library.classes.iter().map(|it| (it.key.clone(), &it.location)))?;
    unique("method", cil.library.methods.iter().map(|it| (it.key.clone(), &it.location)))?;
    Ok(cil)
}

fn compiled(name: &str, location: Location, air: Air) -> Result<Operation> {
    let intrinsic = air.intrinsics.iter().find(|row| row.name == name);
    if !intrinsic.map_or(Some(name), |row| row.role).is_some_and(|kind| COMPILED.contains(&kind)) {
        return Err(location.error(format!("the compiler has no code for `{name}`; give it an `operation`")));
    }
    let (name, is_opcode) = (name.to_owned(), intrinsic.is_none());
    Ok(Operation { name, is_opcode, sequence: None, is_method: false, written: String::new(), location })
}

impl Cil {
    pub fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.name == name)
    }

    fn vocabulary<'a>(&'a self, air: Air<'a>) -> Vocabulary<'a> {
        Vocabulary { library: &self.library, instructions: &self.instructions, traps: air.traps }
    }

    fn define(&mut self, index: usize, words: &[&str], air: Air) -> Checked<()> {
        let method = &self.library.methods[index];
        let this = method.receiver(&self.library).map(|ty| ("this".to_owned(), ty));
        let mut reader = Reader::new(self.vocabulary(air), &[], method.result.as_slice());
        for (place, (name, ty)) in this.iter().chain(&method.params).enumerate() {
            reader.name(name, Variable::Argument(place), *ty);
        }
        self.library.methods[index].body = Some(reader.read(words, true)?);
        Ok(())
    }

    fn held(&mut self, table: &Table, row: &CilTypeRow, air: Air) -> Result<Held> {
        let (ty, location) = (Type::read(table, &row.name)?, table.at(&row.cil));
        if self.types.iter().any(|held| held.air.name == ty.name) {
            return Err(table.at(&row.name).error(format!("duplicate type `{}`", ty.name)));
        }
        let named = |key| self.library.ty(key).at(&location);
        let (cil, word, string) = (named(row.cil.get_ref())?, named("i64")?, named("string")?);
        let value = || vec![("value".to_owned(), cil)];
        let words = vec![("low".to_owned(), word), ("high".to_owned(), word)];
        let keys: [(&str, Option<&Text>, _, _); 4] = [
            ("from_bits", Some(&row.from_bits), words, vec![cil]),
            ("to_bits", Some(&row.to_bits), value(), vec![word, word]),
            ("print", Some(&row.print), value(), vec![string]),
            ("admit", row.admit.as_ref(), value(), vec![cil]),
        ];
        let mut sequences = Vec::new();
        for (key, text, params, results) in keys {
            let (name, shape) = (format!("{}.{key}", ty.name), Shape { params, operands: &[], results });
            let sequence = text.map(|it| self.sequence(&name, it.get_ref(), shape, &table.at(it), air));
            sequences.push((key, sequence.transpose()?.unwrap_or_default()));
        }
        Ok(Held { air: ty, cil, sequences })
    }

    fn holder(&self, slot: Slot) -> Checked<Ty> {
        let ty = slot.ok_or("a row on `any` type cannot be one sequence of IL")?;
        let held = self.types.iter().find(|held| held.air.name == ty.name);
        held.map(|held| held.cil).ok_or_else(|| format!("no `type` row says how {} is held", ty.name))
    }

    /// Whether the name is an opcode's, and what the operation's own row says about it.
    fn shape_of<'a>(&self, name: &str, air: Air<'a>) -> Checked<(bool, Shape<'a>)> {
        if let Some(opcode) = air.opcodes.iter().find(|opcode| opcode.row.name == name) {
            let unnamed = |types: Vec<Ty>| types.into_iter().map(|ty| (String::new(), ty)).collect();
            let (params, results) = match &opcode.definition {
                Definition::Primitive { pops, .. } if !COMPILED.contains(&name) => {
                    (pops.iter().map(|&ty| self.holder(Some(ty))).collect::<Checked<_>>()?, Vec::new())
                }
                // Classes that no instruction can make or change stand for its values.
                Definition::Shuffle { pops, pushes, .. } => {
                    let stand_ins = ["Exception", "Thread", "Stream"].map(|key| self.library.ty(key));
                    let types: Vec<Ty> = stand_ins.into_iter().take(*pops).collect::<Checked<_>>()?;
                    if types.len() < *pops {
                        return Err(format!("`{name}` pops too much for one sequence, and needs no row"));
                    }
                    let results = pushes.iter().map(|&place| types[usize::from(place)]).collect();
                    (types, results)
                }
                _ => return Err(format!("`{name}` cannot be one sequence of IL")),
            };
            return Ok((true, Shape { params: unnamed(params), operands: &opcode.operands, results }));
        }
        let row = &air.intrinsics[lookup("operation", name, air.intrinsics.iter().map(|it| &*it.name))?];
        if !row.backends.is_empty() && !row.backends.contains(&NAME) {
            return Err(format!("the `backends` of `{name}` leave out {NAME}"));
        }
        let params = row.params.iter().map(|(name, slot)| Ok((name.clone(), self.holder(*slot)?)));
        let results = row.results.iter().map(|&slot| self.holder(slot)).collect::<Checked<_>>()?;
        Ok((false, Shape { params: params.collect::<Checked<_>>()?, operands: &row.operands, results }))
    }

    /// Code that the compiler places where its operands are on the stack. If it has labels, that is a call of a new method.
    fn sequence(&mut self, name: &str, text: &str, shape: Shape, at: &Location, air: Air) -> Result<Body> {
        self.read_sequence(name, &code::words(text), shape, at, air).at(at)
    }

    fn read_sequence(
        &mut self,
        name: &str,
        words: &[&str],
        Shape { params, operands, results }: Shape,
        location: &Location,
        air: Air,
    ) -> Checked<Body> {
        let uses = |name: &str| words.iter().any(|word| word.trim_start_matches('&') == name);
        let mut holes = Vec::new();
        for (index, operand) in operands.iter().enumerate().filter(|it| it.1.kind.name != "label") {
            let ty = match operand.kind.name {
                "number" | "function" | "trap" => "i32",
                "string" => "string",
                kind => return Err(format!("IL cannot hold an operand of the kind {kind}")),
            };
            holes.push((&*operand.name, Variable::Operand(index), self.library.ty(ty)?));
        }
        holes.push(("site", Variable::Site, self.library.ty("i32")?));
        holes.push(("env", Variable::Environment, self.library.ty("ExecutionEnvironment")?));
        holes.retain(|hole| uses(hole.0) || hole.1 == Variable::Site && uses("trap"));
        let names_params = params.iter().any(|param| uses(&param.0));

        if words.iter().any(|word| word.ends_with(':') || *word == "ret") {
            if results.len() > 1 || operands.iter().any(|operand| operand.kind.name == "label") {
                return Err(
                    "code with labels becomes a method, which has one result and no target".to_owned()
                );
            }
            let loads = params.iter().filter(|_| !names_params).map(|param| &*param.0);
            let words = Vec::from_iter(loads.chain(words.iter().copied()));
            let hole_params = holes.iter().map(|hole| (hole.0.to_owned(), hole.2));
            let method = self.library.methods.len();
            self.library.methods.push(Method {
                key: format!("Operations.{name}"),
                name: name.to_owned(),
                class: self.library.class("Operations")?,
                modifiers: vec!["static"],
                params: params.iter().cloned().chain(hole_params).collect(),
                result: results.first().copied(),
                body: None,
                location: location.clone(),
            });
            self.define(method, &words, air)?;
            let call = lookup("instruction", "call", self.instructions.iter().map(|it| &*it.name))?;
            let code = holes.iter().map(|hole| Op::Load(hole.1)).chain([Op::Method(call, method)]).collect();
            return Ok(Body { locals: Vec::new(), code });
        }
        let stack = Vec::from_iter(params.iter().map(|param| param.1));
        let mut reader = Reader::new(self.vocabulary(air), &stack, &results);
        holes.iter().for_each(|&(name, variable, ty)| reader.name(name, variable, ty));
        operands.iter().filter(|it| it.kind.name == "label").for_each(|it| reader.name_label(&it.name));
        let stores =
            Vec::from_iter(params.iter().rev().filter(|_| names_params).map(|it| format!("={}", it.0)));
        reader.read(&Vec::from_iter(stores.iter().map(String::as_str).chain(words.iter().copied())), false)
    }
}
