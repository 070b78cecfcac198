//! IL as the tables write it: read in one pass, which also follows the types on the stack as ECMA-335's verifier does.

use std::collections::BTreeMap;

use super::instructions::Instruction;
use super::library::{Body, Library, Op, Shape, Ty, Variable};
use crate::error::{Checked, lookup, refuse};
use crate::model::names::{self, Named};
use crate::model::types::integer;

/// The strings that the compiler supplies for each program, written `@NAME`.
pub const FACTS: [&str; 7] = ["file", "places", "messages", "lower", "upper", "cased", "ignorable"];

/// The words of a text. Quotes keep one together, and `;` starts a comment.
pub fn words(text: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let end = match first {
            ';' => rest.find('\n'),
            '\'' => rest[1..].find('\'').map(|at| at + 2),
            _ => rest.find(char::is_whitespace),
        };
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        if first != ';' {
            words.push(word);
        }
        rest = after.trim_start();
    }
    words
}

/// What code may name.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    pub library: &'a Library,
    pub instructions: &'a [Instruction],
    pub traps: &'a [Named],
}

struct Label {
    id: usize,
    stack: Vec<Ty>,
    is_placed: bool,
}

pub struct Reader<'a> {
    known: Vocabulary<'a>,
    variables: Vec<(String, (Variable, Ty))>,
    labels: BTreeMap<String, Label>,
    stack: Vec<Ty>,
    is_reachable: bool,
    results: &'a [Ty],
    body: Body,
}

impl<'a> Reader<'a> {
    /// For code that starts with `stack`, and must leave `results`.
    pub fn new(known: Vocabulary<'a>, stack: &[Ty], results: &'a [Ty]) -> Reader<'a> {
        let stack = stack.iter().map(|&ty| known.library.on_stack(ty)).collect();
        let (variables, labels, body) = Default::default();
        Reader { known, variables, labels, stack, is_reachable: true, results, body }
    }

    pub fn name(&mut self, name: &str, variable: Variable, ty: Ty) {
        self.variables.push((name.to_owned(), (variable, ty)));
    }

    /// Names a label outside the code, which takes an empty stack.
    pub fn name_label(&mut self, name: &str) {
        self.labels.insert(name.to_owned(), Label { id: 0, stack: Vec::new(), is_placed: true });
    }

    /// Reads code that returns at its end.
    pub fn read_method(self, words: &[&str]) -> Checked<Body> {
        self.read(words, Some(Op::Return))
    }

    /// Reads code that goes on to whatever follows it.
    pub fn read_sequence(self, words: &[&str]) -> Checked<Body> {
        self.read(words, None)
    }

    fn read(mut self, words: &[&str], ending: Option<Op>) -> Checked<Body> {
        let mut rest = words.iter().copied();
        while let Some(word) = rest.next() {
            let at = words.len() - rest.len();
            let context = || words[at.saturating_sub(4)..at].join(" ");
            self.word(word, &mut rest).map_err(|cause| format!("at the end of `{}`: {cause}", context()))?;
        }
        if let Some((name, _)) = self.labels.iter().find(|(_, label)| !label.is_placed) {
            refuse!("the label `{name}` is never placed");
        }
        if self.is_reachable {
            self.leave()?;
            self.body.code.extend(ending);
        }
        Ok(self.body)
    }

    fn leave(&mut self) -> Checked<()> {
        let library = self.known.library;
        let (found, wanted) = (library.spell(&self.stack), library.spell(self.results));
        if self.pop(self.results).is_err() || !self.stack.is_empty() {
            refuse!("it leaves {found}, but must leave {wanted}");
        }
        self.is_reachable = false;
        Ok(())
    }

    fn push(&mut self, ty: Ty, op: Op) {
        self.stack.push(self.known.library.on_stack(ty));
        self.body.code.push(op);
    }

    fn pop(&mut self, wanted: &[Ty]) -> Checked<()> {
        let (library, kept) = (self.known.library, self.stack.len().checked_sub(wanted.len()));
        let fits = |&kept: &usize| self.stack[kept..].iter().zip(wanted).all(|(&a, &b)| library.fits(a, b));
        let kept = kept.filter(fits).ok_or_else(|| {
            format!("it takes {}, but the stack holds {}", library.spell(wanted), library.spell(&self.stack))
        })?;
        self.stack.truncate(kept);
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<(Variable, Ty)> {
        self.variables.iter().find(|(own, _)| own == name).map(|&(_, variable)| variable)
    }

    fn word<'w>(&mut self, word: &str, rest: &mut impl Iterator<Item = &'w str>) -> Checked<()> {
        let library = self.known.library;
        let mut operand = || rest.next().ok_or("an operand must follow".to_owned());
        if let Some(name) = word.strip_suffix(':') {
            return self.place(name);
        } else if matches!(word, ".try" | ".catch" | ".end") {
            return self.region(match word {
                ".try" => Op::Try,
                ".catch" => Op::Catch(library.class(operand()?)?),
                _ => Op::EndTry,
            });
        } else if !self.is_reachable {
            refuse!("no path leads here");
        }
        if let Some((variable, ty)) = self.variable(word) {
            self.push(ty, Op::Load(variable));
        } else if let Some(text) = word.strip_prefix('\'') {
            let text = text.strip_suffix('\'').ok_or("the string has no end")?;
            self.push(library.ty("string")?, Op::Text(text.to_owned()));
        } else if let Some(name) = word.strip_prefix('@') {
            self.push(library.ty("string")?, Op::Fact(lookup("fact", name, FACTS)?));
        } else if let Some(name) = word.strip_prefix('=') {
            self.store(name)?;
        } else if let Some(name) = word.strip_prefix('&') {
            let (variable, ty) = self.place_of(name)?;
            self.push(Ty { shape: Shape::Reference, ..ty }, Op::Address(variable));
        } else if let Some((ty, literal)) = word.split_once(':').or(integer(word).map(|_| ("i32", word))) {
            let op = self.constant(ty, literal).ok_or(format!("`{literal}` is no constant of type {ty}"))?;
            self.push(library.ty(ty)?, op);
        } else if word == ".local" {
            let (name, ty) = (operand()?, library.ty(operand()?)?);
            self.declare(name, ty);
        } else if word == "trap" {
            let kind = operand()?;
            names::find("trap", kind, self.known.traps)?;
            self.word(&format!("TrapKind:{kind}"), rest)?;
            self.word("site", rest)?;
            self.instruction("newobj", || Ok("TrapException.new"))?;
            self.word("throw", rest)?;
        } else if word == "ret" {
            self.leave()?;
            self.body.code.push(Op::Return);
        } else {
            self.instruction(word, operand)?;
        }
        Ok(())
    }

    fn constant(&self, ty: &str, literal: &str) -> Option<Op> {
        let whole = |bits: u32| match literal {
            "MIN" => Some(-1 << (bits - 1)),
            "MAX" => Some((1 << (bits - 1)) - 1),
            _ => Some(integer(literal)? as i128).filter(|it| (-1 << (bits - 1)..1 << bits).contains(it)),
        };
        Some(match ty {
            "i32" => Op::I32(whole(32)? as i32),
            "i64" => Op::I64(whole(64)? as i64),
            "f32" => Op::F32(literal.parse().ok()?),
            "f64" => Op::F64(literal.parse().ok()?),
            "TrapKind" => Op::I32(names::find("trap", literal, self.known.traps).ok()? as i32),
            _ => return None,
        })
    }

    fn declare(&mut self, name: &str, ty: Ty) {
        self.name(name, Variable::Local(self.body.locals.len()), ty);
        self.body.locals.push(ty);
    }

    /// The first assignment to a name declares it, with the type of the value.
    fn store(&mut self, name: &str) -> Checked<()> {
        if self.variable(name).is_none() {
            let ty = *self.stack.last().ok_or("the stack is empty")?;
            self.declare(name, ty);
        }
        let (variable, ty) = self.place_of(name)?;
        self.body.code.push(Op::Store(variable));
        self.pop(&[ty])
    }

    fn place_of(&self, name: &str) -> Checked<(Variable, Ty)> {
        let found =
            self.variable(name).filter(|it| matches!(it.0, Variable::Argument(_) | Variable::Local(_)));
        found.ok_or_else(|| format!("`{name}` is no argument or local"))
    }

    /// Notes that control passes to the label with the stack as it is.
    fn reach(&mut self, name: &str) -> Checked<&mut Label> {
        let (id, library) = (self.labels.len(), self.known.library);
        let new = || Label { id, stack: self.stack.clone(), is_placed: false };
        let label = self.labels.entry(name.to_owned()).or_insert_with(new);
        if label.stack != self.stack {
            let (first, second) = (library.spell(&label.stack), library.spell(&self.stack));
            refuse!("one path brings {first} to `{name}`, and another {second}");
        }
        Ok(label)
    }

    fn place(&mut self, name: &str) -> Checked<()> {
        if !std::mem::replace(&mut self.is_reachable, true) {
            self.stack = self.labels.get(name).map(|label| label.stack.clone()).unwrap_or_default();
        }
        let label = self.reach(name)?;
        if std::mem::replace(&mut label.is_placed, true) {
            refuse!("the label is placed twice");
        }
        let op = Op::Label(label.id);
        self.body.code.push(op);
        Ok(())
    }

    /// `mark` starts a protected region or its handler, or ends that.
    fn region(&mut self, mark: Op) -> Checked<()> {
        let starts = matches!(mark, Op::Try);
        if starts && !self.stack.is_empty() {
            refuse!("a region starts with an empty stack");
        } else if !starts && self.is_reachable {
            refuse!("a region is left by `leave` or `throw`");
        }
        self.stack.clear();
        if let Op::Catch(class) = mark {
            self.stack.push(Ty { class, shape: Shape::Plain });
        }
        self.is_reachable = !matches!(mark, Op::EndTry);
        self.body.code.push(mark);
        Ok(())
    }

    fn instruction<'w>(&mut self, name: &str, mut operand: impl FnMut() -> Checked<&'w str>) -> Checked<()> {
        let Vocabulary { library, instructions, .. } = self.known;
        let index = lookup("instruction or variable", name, instructions.iter().map(|it| &*it.name))?;
        let instruction = &instructions[index];
        let op = match instruction.operand {
            Some("method") => {
                let method = lookup("method", operand()?, library.methods.iter().map(|it| &*it.key))?;
                if instruction.effects.is_empty() {
                    self.call(method, name == "newobj")?;
                } else {
                    instruction.apply(&mut self.stack, None, library)?;
                }
                Op::Method(index, method)
            }
            Some("field") => {
                let id = lookup("field", operand()?, library.fields.iter().map(|it| &*it.key))?;
                let (field, depth) = (&library.fields[id], self.stack.len());
                let owner = depth.checked_sub(instruction.effects.first().map_or(0, |it| it.pops.len()));
                let wanted = Ty { class: field.class, shape: Shape::Plain };
                if !owner.and_then(|at| self.stack.get(at)).is_some_and(|&it| library.fits(it, wanted)) {
                    refuse!("the stack holds {}, without its owner", library.spell(&self.stack));
                }
                instruction.apply(&mut self.stack, Some(field.ty), library)?;
                Op::Field(index, id)
            }
            Some("type") => {
                let ty = library.ty(operand()?)?;
                instruction.apply(&mut self.stack, Some(ty), library)?;
                Op::Type(index, ty)
            }
            Some(_) => {
                instruction.apply(&mut self.stack, None, library)?;
                Op::Jump(index, self.reach(operand()?)?.id)
            }
            None => {
                instruction.apply(&mut self.stack, None, library)?;
                Op::Plain(index)
            }
        };
        self.body.code.push(op);
        self.is_reachable = !instruction.stops;
        Ok(())
    }

    fn call(&mut self, method: usize, constructs: bool) -> Checked<()> {
        let library = self.known.library;
        let method = &library.methods[method];
        let receiver = method.receiver(library).filter(|_| !constructs);
        self.pop(&Vec::from_iter(receiver.into_iter().chain(method.params.iter().map(|it| it.1))))?;
        let made = constructs.then_some(Ty { class: method.class, shape: Shape::Plain });
        self.stack.extend(made.or(method.result).map(|ty| library.on_stack(ty)));
        Ok(())
    }
}
