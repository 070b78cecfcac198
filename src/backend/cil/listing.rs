//! An assembly as text, an instruction to a line.

use std::fmt::{self, Display, Formatter};

use super::assembly::Assembly;
use super::il::*;

/// Shows the methods of the program and the helpers that they call, and leaves out the library's other classes.
pub struct Listing<'a>(pub &'a Assembly);

const SHOWN: [ClassId; 4] =
    [ClassId::PROGRAM, ClassId::FUNCTIONS, ClassId::EXECUTION_ENVIRONMENT, ClassId::OPERATIONS];

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (assembly, used) = (self.0, self.0.used());
        for class in SHOWN.into_iter().filter(|class| used.classes.contains(class)) {
            let Class { name, modifiers, .. } = assembly.class(class);
            writeln!(out, ".class {}{name} {{", words(*modifiers))?;
            let (fields, methods) = assembly.members(class, &used);
            for &Field { modifiers, ty, name, .. } in fields {
                writeln!(out, "  .field {}{} {}", words(modifiers), self.ty(ty), assembly.text(name))?;
            }
            for method in methods {
                self.method(out, method)?;
            }
            writeln!(out, "}}")?;
        }
        Ok(())
    }
}

fn words(modifiers: Modifiers) -> String {
    modifiers.iter_names().map(|(name, _)| name.to_lowercase() + " ").collect()
}

impl Listing<'_> {
    fn ty(&self, ty: Ty) -> String {
        let suffix = match ty.shape {
            Shape::Plain => "",
            Shape::Array => "[]",
            Shape::Reference => "&",
        };
        format!("{}{suffix}", self.0.class(ty.class).alias)
    }

    fn member(&self, class: ClassId, name: TextId) -> String {
        format!("{}::{}", self.0.class(class).name, self.0.text(name))
    }

    fn method(&self, out: &mut Formatter, method: &Method) -> fmt::Result {
        let params = method.params.iter().map(|it| format!("{} {}", self.ty(it.ty), self.0.text(it.name)));
        let (name, params) = (self.0.text(method.name), Vec::from_iter(params).join(", "));
        let result = method.result.map_or("void".to_owned(), |ty| self.ty(ty));
        write!(out, "  .method {}{result} {name}({params})", words(method.modifiers))?;
        if method.code.is_empty() {
            return writeln!(out);
        }
        writeln!(out, " {{")?;
        if !method.locals.is_empty() {
            let locals = Vec::from_iter(method.locals.iter().map(|&ty| self.ty(ty)));
            writeln!(out, "    .locals ({})", locals.join(", "))?;
        }
        let targets = method.code.iter().filter_map(|op| match *op {
            Op::Jump(_, label) | Op::Case(label) => Some(label),
            _ => None,
        });
        let targets = rustc_hash::FxHashSet::from_iter(targets);
        for &op in method.code.iter() {
            match op {
                Op::Label(label) if targets.contains(&label) => writeln!(out, "  L{}:", label.0)?,
                Op::Label(_) => {}
                _ => writeln!(out, "    {}", self.op(op))?,
            }
        }
        writeln!(out, "  }}")
    }

    fn op(&self, op: Op) -> String {
        let with = |instruction: Instruction, operand: &dyn Display| {
            format!("{} {operand}", instruction.info().name)
        };
        let variable = |variable, of_argument, of_local| match variable {
            Variable::Argument(index) => with(of_argument, &index),
            Variable::Local(index) => with(of_local, &index),
        };
        match op {
            Op::Plain(instruction) => instruction.info().name.to_owned(),
            Op::Jump(instruction, label) => with(instruction, &format_args!("L{}", label.0)),
            Op::Method(instruction, id) => {
                with(instruction, &self.member(self.0.method(id).class, self.0.method(id).name))
            }
            Op::Field(instruction, id) => {
                with(instruction, &self.member(self.0.field(id).class, self.0.field(id).name))
            }
            Op::Type(instruction, class) => with(instruction, &self.ty(class.into())),
            Op::I32(value) => with(Instruction::LDC_I4, &value),
            Op::I64(value) => with(Instruction::LDC_I8, &value),
            Op::F32(value) => with(Instruction::LDC_R4, &format_args!("{value:?}")),
            Op::F64(value) => with(Instruction::LDC_R8, &format_args!("{value:?}")),
            Op::Text(text) => with(Instruction::LDSTR, &format_args!("{:?}", self.0.text(text))),
            Op::Load(place) => variable(place, Instruction::LDARG, Instruction::LDLOC),
            Op::Store(place) => variable(place, Instruction::STARG, Instruction::STLOC),
            Op::Address(place) => variable(place, Instruction::LDARGA, Instruction::LDLOCA),
            Op::Switch(_) => Instruction::SWITCH.info().name.to_owned(),
            Op::Case(label) => format!("  L{}", label.0),
            Op::Label(label) => format!("L{}:", label.0),
            Op::Try => ".try {".to_owned(),
            Op::Catch(class) => format!("}} catch {} {{", self.ty(class.into())),
            Op::Finally => "} finally {".to_owned(),
            Op::EndTry => "}".to_owned(),
        }
    }
}
