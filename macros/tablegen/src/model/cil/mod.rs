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
use crate::error::{Checked, Locate, Location, Result, lookup, refuse, refuse_at, unique};
use crate::schema::Text;
use crate::schema::cil::{CilOperationRow, CilTable, CilTypeRow, MethodRow};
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

impl Shape<'_> {
    /// Whether code names a parameter. If it does, it starts with an empty stack, and otherwise with all of them there.
    fn is_named_in(&self, words: &[&str]) -> bool {
        self.params.iter().any(|(name, _)| uses(words, name))
    }
}

/// Whether code loads the variable, or its address.
fn uses(words: &[&str], name: &str) -> bool {
    words.iter().any(|word| word.trim_start_matches('&') == name)
}

/// The rows of AIR.
#[derive(Clone, Copy)]
pub struct Air<'a> {
    pub intrinsics: &'a [Intrinsic],
    pub opcodes: &'a [Opcode],
    pub traps: &'a [Named],
}

/// The rows of one kind from all files, each with its table.
fn rows<'f, T>(files: &'f [(&Table, CilTable)], kind: fn(&CilTable) -> &Vec<T>) -> Vec<(&'f Table, &'f T)> {
    files.iter().flat_map(|(table, file)| kind(file).iter().map(|row| (*table, row))).collect()
}

pub fn load<'a>(tables: impl Iterator<Item = &'a Table>, air: Air) -> Result<Cil> {
    let files: Vec<(&Table, CilTable)> = tables.map(|it| Ok((it, it.parse()?))).collect::<Result<_>>()?;
    let library = Library::of_classes(&rows(&files, |file| &file.class))?;
    let mut cil = Cil { library, instructions: Vec::new(), types: Vec::new(), operations: Vec::new() };
    for (table, row) in rows(&files, |file| &file.instruction) {
        cil.instructions.push(Instruction::read(table, row, &cil.library)?);
    }
    cil.add_methods(&rows(&files, |file| &file.method), air)?;
    for (table, row) in rows(&files, |file| &file.types) {
        let held = cil.held(table, row, air)?;
        cil.types.push(held);
    }
    for (table, row) in rows(&files, |file| &file.operation) {
        cil.add_operations(table, row, air)?;
    }
    for (table, name) in rows(&files, |file| &file.compiled) {
        cil.operations.push(compiled(name, table.at(name), air)?);
    }
    unique("operation", cil.operations.iter().map(|it| (&it.name, &it.location)))?;
    unique("instruction", cil.instructions.iter().map(|it| (&it.name, &it.location)))?;
    unique("class", cil.library.classes.iter().map(|it| (&it.key, &it.location)))?;
    unique("method", cil.library.methods.iter().map(|it| (&it.key, &it.location)))?;
    Ok(cil)
}

fn compiled(name: &str, location: Location, air: Air) -> Result<Operation> {
    let intrinsic = air.intrinsics.iter().find(|row| row.name == name);
    if !intrinsic.map_or(Some(name), |row| row.role).is_some_and(|kind| COMPILED.contains(&kind)) {
        refuse_at!(location, "the compiler has no code for `{name}`; give it an `operation`");
    }
    let (name, is_opcode) = (name.to_owned(), intrinsic.is_none());
    Ok(Operation { name, is_opcode, sequence: None, is_method: false, written: String::new(), location })
}

/// Whether code has labels or returns, so that it cannot stand among other code.
fn needs_method(words: &[&str]) -> bool {
    words.iter().any(|word| word.ends_with(':') || *word == "ret")
}

/// A name in a sequence for which the compiler fills in a value.
struct Hole<'a> {
    name: &'a str,
    variable: Variable,
    ty: Ty,
}

impl Cil {
    pub fn operation(&self, name: &str) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.name == name)
    }

    fn vocabulary<'a>(&'a self, air: Air<'a>) -> Vocabulary<'a> {
        Vocabulary { library: &self.library, instructions: &self.instructions, traps: air.traps }
    }

    /// All are declared before any is defined, so that they can call each other.
    fn add_methods(&mut self, rows: &[(&Table, &MethodRow)], air: Air) -> Result<()> {
        let mut bodies = Vec::new();
        for (table, row) in rows {
            let location = table.at(&row.declaration);
            for member in family::members(&row.types, &row.each).at(&location)? {
                let declaration = member.text(table, &row.declaration)?;
                let method = self.library.declare(&declaration, None, location.clone())?;
                if let Some(il) = &row.il {
                    bodies.push((method, member.text(table, il)?, table.at(il)));
                }
            }
        }
        for (method, text, location) in bodies {
            self.define(method, &code::words(&text), air).at(&location)?;
        }
        Ok(())
    }

    fn add_operations(&mut self, table: &Table, row: &CilOperationRow, air: Air) -> Result<()> {
        for member in family::members(&row.types, &row.each).at(&table.at(&row.name))? {
            let (name, location) = (member.text(table, &row.name)?, table.at(&row.name));
            let opcode = air.opcodes.iter().find(|opcode| opcode.row.name == name);
            let shape = match opcode {
                Some(opcode) => self.shape_of_opcode(opcode),
                None => self.shape_of_intrinsic(&name, air),
            };
            let (shape, written) = (shape.at(&location)?, member.text(table, &row.il)?);
            let sequence = Some(self.sequence(&name, &written, shape, &table.at(&row.il), air)?);
            let (is_opcode, is_method) = (opcode.is_some(), needs_method(&code::words(&written)));
            self.operations.push(Operation { name, is_opcode, sequence, is_method, written, location });
        }
        Ok(())
    }

    fn define(&mut self, index: usize, words: &[&str], air: Air) -> Checked<()> {
        let method = &self.library.methods[index];
        let this = method.receiver(&self.library).map(|ty| ("this".to_owned(), ty));
        let mut reader = Reader::new(self.vocabulary(air), &[], method.result.as_slice());
        for (place, (name, ty)) in this.iter().chain(&method.params).enumerate() {
            reader.name(name, Variable::Argument(place), *ty);
        }
        self.library.methods[index].body = Some(reader.read_method(words)?);
        Ok(())
    }

    fn held(&mut self, table: &Table, row: &CilTypeRow, air: Air) -> Result<Held> {
        let (ty, location) = (table.read(&row.name, Type::parse)?, table.at(&row.cil));
        if self.types.iter().any(|held| held.air.name == ty.name) {
            refuse_at!(table.at(&row.name), "duplicate type `{}`", ty.name);
        }
        let named = |key| self.library.ty(key).at(&location);
        let (cil, word, string) = (named(&row.cil)?, named("i64")?, named("string")?);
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
            let sequence = text.map(|it| self.sequence(&name, it, shape, &table.at(it), air));
            sequences.push((key, sequence.transpose()?.unwrap_or_default()));
        }
        Ok(Held { air: ty, cil, sequences })
    }

    fn holder(&self, slot: Slot) -> Checked<Ty> {
        let ty = slot.ok_or("a row on `any` type cannot be one sequence of IL")?;
        let held = self.types.iter().find(|held| held.air.name == ty.name);
        held.map(|held| held.cil).ok_or_else(|| format!("no `type` row says how {} is held", ty.name))
    }

    fn shape_of_opcode<'a>(&self, opcode: &'a Opcode) -> Checked<Shape<'a>> {
        let name = &*opcode.row.name;
        let (params, results) = match &opcode.definition {
            Definition::Primitive { pops, .. } if !COMPILED.contains(&name) => {
                (pops.iter().map(|&ty| self.holder(Some(ty))).collect::<Checked<_>>()?, Vec::new())
            }
            // Classes that no instruction can make or change stand for its values.
            Definition::Shuffle { pops, pushes, .. } => {
                let stand_ins = ["Exception", "Thread", "Stream"].map(|key| self.library.ty(key));
                let types: Vec<Ty> = stand_ins.into_iter().take(*pops).collect::<Checked<_>>()?;
                if types.len() < *pops {
                    refuse!("`{name}` pops too much for one sequence, and needs no row");
                }
                let results = pushes.iter().map(|&place| types[usize::from(place)]).collect();
                (types, results)
            }
            _ => refuse!("`{name}` cannot be one sequence of IL"),
        };
        let params = params.into_iter().map(|ty| (String::new(), ty)).collect();
        Ok(Shape { params, operands: &opcode.operands, results })
    }

    fn shape_of_intrinsic<'a>(&self, name: &str, air: Air<'a>) -> Checked<Shape<'a>> {
        let row = &air.intrinsics[lookup("operation", name, air.intrinsics.iter().map(|it| &*it.name))?];
        if !row.backends.is_empty() && !row.backends.contains(&NAME) {
            refuse!("the `backends` of `{name}` leave out {NAME}");
        }
        let params = row.params.iter().map(|(name, slot)| Ok((name.clone(), self.holder(*slot)?)));
        let results = row.results.iter().map(|&slot| self.holder(slot)).collect::<Checked<_>>()?;
        Ok(Shape { params: params.collect::<Checked<_>>()?, operands: &row.operands, results })
    }

    /// The holes that the code uses.
    fn holes<'a>(&self, words: &[&str], operands: &'a [Operand]) -> Checked<Vec<Hole<'a>>> {
        let hole = |name, variable, ty| self.library.ty(ty).map(|ty| Hole { name, variable, ty });
        let mut holes = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            let ty = match operand.kind.name {
                "label" => continue,
                "number" | "function" | "trap" => "i32",
                "string" => "string",
                kind => refuse!("IL cannot hold an operand of the kind {kind}"),
            };
            holes.push(hole(&*operand.name, Variable::Operand(index), ty)?);
        }
        holes.push(hole("site", Variable::Site, "i32")?);
        holes.push(hole("env", Variable::Environment, "ExecutionEnvironment")?);
        holes.retain(|hole| uses(words, hole.name) || hole.variable == Variable::Site && uses(words, "trap"));
        Ok(holes)
    }

    /// Code that the compiler places where its operands are on the stack: the text itself, or a call of a new method.
    fn sequence(&mut self, name: &str, text: &str, shape: Shape, at: &Location, air: Air) -> Result<Body> {
        let words = code::words(text);
        let body = if needs_method(&words) {
            self.call_of_new_method(name, &words, shape, at, air)
        } else {
            self.in_line(&words, shape, air)
        };
        body.at(at)
    }

    fn in_line(&self, words: &[&str], shape: Shape, air: Air) -> Checked<Body> {
        let stack = Vec::from_iter(shape.params.iter().map(|&(_, ty)| ty));
        let mut reader = Reader::new(self.vocabulary(air), &stack, &shape.results);
        for Hole { name, variable, ty } in self.holes(words, shape.operands)? {
            reader.name(name, variable, ty);
        }
        for label in shape.operands.iter().filter(|operand| operand.is_label()) {
            reader.name_label(&label.name);
        }
        let mut stores = Vec::new();
        if shape.is_named_in(words) {
            stores.extend(shape.params.iter().rev().map(|(name, _)| format!("={name}")));
        }
        reader.read_sequence(&Vec::from_iter(stores.iter().map(String::as_str).chain(words.iter().copied())))
    }

    /// The method takes the parameters, and then the holes.
    fn call_of_new_method(
        &mut self,
        name: &str,
        words: &[&str],
        shape: Shape,
        at: &Location,
        air: Air,
    ) -> Checked<Body> {
        let holes = self.holes(words, shape.operands)?;
        if shape.results.len() > 1 || shape.operands.iter().any(Operand::is_label) {
            refuse!("code with labels becomes a method, which has one result and no target");
        }
        let hole_params = holes.iter().map(|hole| (hole.name.to_owned(), hole.ty));
        let method = self.library.methods.len();
        self.library.methods.push(Method {
            key: format!("Operations.{name}"),
            name: name.to_owned(),
            class: self.library.class("Operations")?,
            modifiers: vec!["static"],
            params: shape.params.iter().cloned().chain(hole_params).collect(),
            result: shape.results.first().copied(),
            body: None,
            location: at.clone(),
        });
        let mut loads = Vec::new();
        if !shape.is_named_in(words) {
            loads.extend(shape.params.iter().map(|(name, _)| name.as_str()));
        }
        self.define(method, &[&loads, words].concat(), air)?;
        let call = lookup("instruction", "call", self.instructions.iter().map(|it| &*it.name))?;
        let code =
            holes.iter().map(|hole| Op::Load(hole.variable)).chain([Op::Method(call, method)]).collect();
        Ok(Body { locals: Vec::new(), code })
    }
}
