//! From AIR to the methods of an assembly.
//!
//! A function becomes a static method that takes its parameters, the environment and the *room* that is left on the stack, and
//! returns its first result. All that it can change is a field of the environment: bindings, globals, fuel, and the
//! *carriers*, which hold further results and the arguments of a tail call on their way.

mod calls;
mod code;
mod function;
mod imports;
mod remote;
mod sites;
mod stack;
mod surface;

use rustc_hash::{FxHashMap, FxHashSet};

use self::calls::{Callable, Numbering};
use self::code::Code;
pub use self::remote::{Hosted, Outside};
use self::sites::{Site, Sites};
use super::assembly::Assembly;
use super::il::*;
use super::support;
use crate::Limits;
use crate::air::{Declarations, Linkage, Module, Signature, Verified};
use crate::backend::Build;
use crate::catalog::{Constant, TrapKind, Type};
use crate::diag::Diagnostic;

/// The most stack that a program gets for its depth. A trap unwinds each frame, which takes .NET some microseconds.
const MOST_STACK_BYTES: usize = 128 << 20;

/// What an environment starts with. It is less than any runtime gives a thread by default.
const DEFAULT_STACK_BYTES: i32 = 768 << 10;

/// What a program's thread has beyond its room, for the runtime and for nested calls.
const SPARE_STACK_BYTES: usize = 2 << 20;

/// Loads the site of a call that comes from outside the program.
const NOWHERE: Op = Site::NOWHERE.op();

/// Who holds a program's imports and its state between calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Instance {
    /// The assembly's own environment.
    Own,
    /// Another process, which may also have functions of other modules.
    Remote,
}

/// The stack of a thread that runs a program with this much room.
fn thread_bytes(room: usize) -> usize {
    (room + SPARE_STACK_BYTES).next_power_of_two()
}

pub struct Compiler<'a> {
    verified: &'a Verified,
    module: &'a Module,
    decls: &'a Declarations,
    assembly: Assembly,
    limits: Limits,
    instance: Instance,
    /// Whether a remote instance may supply one global for two imports.
    may_alias_globals: bool,
    bindings: Vec<FieldId>,
    globals: Vec<FieldId>,
    callables: Vec<Callable>,
    numbering: Numbering<'a>,
    carriers: FxHashMap<(Type, usize), FieldId>,
    sites: Sites,
    strings: FxHashMap<&'a str, TextId>,
    /// The abstract methods of the environment, and what they stand for.
    outside: Vec<(MethodId, Signature, Outside)>,
    /// The members that .NET code can see.
    names: FxHashSet<(ClassId, String)>,
}

/// The name with `_` for all that C# cannot spell.
pub fn identifier(name: &str) -> String {
    let spelled = name.replace(|c| !unicode_ident::is_xid_continue(c), "_");
    let starts_well = spelled.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c));
    if starts_well { spelled } else { format!("_{spelled}") }
}

fn held(ty: Type) -> Ty {
    Held::of(ty).cil
}

impl<'a> Compiler<'a> {
    /// Compiles the module's functions into `assembly`, with the methods by which .NET code calls them.
    pub fn new(
        verified: &'a Verified,
        assembly: Assembly,
        limits: Limits,
        instance: Instance,
    ) -> Result<Self, Diagnostic> {
        let (module, decls) = (verified.module(), verified.module().declarations());
        support::check(module)?;
        let members = assembly.fields.iter().map(|it| (it.class, it.name));
        let members = members.chain(assembly.methods.iter().map(|it| (it.class, it.name)));
        let members = members.filter(|member| member.0 == ClassId::EXECUTION_ENVIRONMENT);
        let imported_globals = decls.globals().filter(|it| it.3 == Linkage::Import).count();
        let mut compiler = Compiler {
            names: members.map(|(class, name)| (class, assembly.text(name).to_owned())).collect(),
            verified,
            module,
            decls,
            assembly,
            limits,
            instance,
            may_alias_globals: instance == Instance::Remote && imported_globals > 1,
            bindings: Vec::new(),
            globals: Vec::new(),
            callables: Vec::new(),
            numbering: Numbering::of(decls),
            carriers: FxHashMap::default(),
            sites: Sites::default(),
            strings: FxHashMap::default(),
            outside: Vec::new(),
        };
        compiler.declare_variables();
        compiler.declare_functions();
        for (function, ..) in decls.functions().filter(|it| it.2 != Linkage::Import) {
            function::compile(&mut compiler, function)?;
            compiler.wrap(function);
        }
        compiler.add_surface();
        Ok(compiler)
    }

    /// Completes the assembly with what its traps say.
    pub fn finish(mut self, build: Option<&Build>) -> Assembly {
        for &kind in TrapKind::ALL {
            let (class, modifiers) = (ClassId::TRAP_KIND, Modifiers::PUBLIC | Modifiers::STATIC);
            let field = self.assembly.add_field(class, kind.name().to_owned(), class.into(), modifiers);
            self.assembly.fields[field.index()].literal = Some(kind as i32);
        }
        let messages = Vec::from_iter(TrapKind::ALL.iter().map(|kind| kind.message())).join("\n");
        self.assembly.texts[TextId::MESSAGES.index()] = messages.into();
        self.sites.describe(&mut self.assembly, build);
        self.assembly.roots.push(MethodId::TRAP_EXCEPTION_NEW);
        self.assembly.roots.push(MethodId::EXECUTION_ENVIRONMENT_NEW);
        self.assembly
    }

    /// Gives the environment the room that a program gets on a thread of its own, and returns that.
    fn set_room(&self, code: &mut Code) -> usize {
        let largest = self.callables.iter().map(|it| it.frame_bytes).max().unwrap_or(0);
        let room = self.limits.stack_bytes.min(MOST_STACK_BYTES) + largest;
        code.number(room as i32).set(FieldId::EXECUTION_ENVIRONMENT_STACK_BYTES, ClassId::I32.into());
        room
    }

    fn string(&mut self, text: &'a str) -> TextId {
        *self.strings.entry(text).or_insert_with(|| self.assembly.add_text(text.to_owned()))
    }

    /// A name that C# can spell, and that the class does not have yet.
    fn public_name(&mut self, class: ClassId, name: &str) -> String {
        let wanted = identifier(name);
        let (mut name, mut suffix) = (wanted.clone(), 0);
        while !self.names.insert((class, name.clone())) {
            // Counting on from the number of names keeps many that are alike from each trying every suffix.
            suffix = if suffix < 8 { suffix + 1 } else { self.names.len().max(suffix + 1) };
            name = format!("{wanted}_{suffix}");
        }
        name
    }

    fn param(&mut self, name: impl Into<std::borrow::Cow<'static, str>>, ty: impl Into<Ty>) -> Param {
        Param { name: self.assembly.add_text(name), ty: ty.into(), is_out: false }
    }

    fn params(&mut self, types: &[Type]) -> Vec<Param> {
        types.iter().enumerate().map(|(index, &ty)| self.param(format!("arg{index}"), held(ty))).collect()
    }

    /// Declares a method that is called as a function of this signature is, but with `extra` numbers after the arguments.
    fn declare_like(&mut self, name: String, signature: &Signature, extra: &[&'static str]) -> MethodId {
        let mut params = self.params(signature.params());
        params.extend(extra.iter().map(|&name| self.param(name, ClassId::I32)));
        params.push(self.param("environment", ClassId::EXECUTION_ENVIRONMENT));
        params.push(self.param("room", ClassId::I32));
        let result = signature.results().first().copied().map(held);
        self.assembly.declare(ClassId::FUNCTIONS, name, Modifiers::STATIC, params, result)
    }

    fn define(&mut self, method: MethodId, code: Code) {
        code.finish(&mut self.assembly.methods[method.index()]);
    }

    /// The same, for code that is to return where it ends.
    fn define_returning(&mut self, method: MethodId, mut code: Code) {
        code.ret();
        self.define(method, code);
    }

    /// The field that carries the argument or result at this place.
    fn carrier(&mut self, ty: Type, place: usize) -> FieldId {
        *self.carriers.entry((ty, place)).or_insert_with(|| {
            let name = format!("carrier#{place}.{ty}");
            self.assembly.add_field(ClassId::EXECUTION_ENVIRONMENT, name, held(ty), Modifiers::empty())
        })
    }

    /// Pops values into their carriers, but for the first `kept`.
    fn stow(&mut self, code: &mut Code, types: &[Type], kept: usize) {
        for (place, &ty) in types.iter().enumerate().skip(kept).rev() {
            code.set(self.carrier(ty, place), held(ty));
        }
    }

    /// Pushes values from their carriers, but for the first `kept`.
    fn fetch(&mut self, code: &mut Code, types: &[Type], kept: usize) {
        for (place, &ty) in types.iter().enumerate().skip(kept) {
            code.get(self.carrier(ty, place));
        }
    }

    /// Gives the environment a field for each binding and global, and the constructor that starts them.
    fn declare_variables(&mut self) {
        let (class, mut code) = (ClassId::EXECUTION_ENVIRONMENT, Code::with_environment_at(0));
        code.environment().call(MethodId::OBJECT_NEW);
        code.push(Op::I64(-1)).set(FieldId::EXECUTION_ENVIRONMENT_FUEL, ClassId::I64.into());
        code.number(DEFAULT_STACK_BYTES).set(FieldId::EXECUTION_ENVIRONMENT_STACK_BYTES, ClassId::I32.into());
        code.push(Op::F32(1.0)).set(FieldId::EXECUTION_ENVIRONMENT_ONE32, ClassId::F32.into());
        code.push(Op::F64(1.0)).set(FieldId::EXECUTION_ENVIRONMENT_ONE64, ClassId::F64.into());
        let string_bytes = Op::I64(self.limits.string_bytes.try_into().unwrap_or(i64::MAX));
        code.push(string_bytes).set(FieldId::EXECUTION_ENVIRONMENT_STRING_BYTES, ClassId::I64.into());
        for (index, (name, ty)) in self.decls.bindings().enumerate() {
            let name = format!("{}#binding{index}", identifier(name));
            let field = self.assembly.add_field(class, name, held(ty), Modifiers::empty());
            code.constant(Constant::zero(ty)).set(field, held(ty));
            self.bindings.push(field);
        }
        for (id, name, initial, linkage) in self.decls.globals() {
            let (name, modifiers) = match linkage {
                Linkage::Private => {
                    (format!("{}#global{}", identifier(name), usize::from(id)), Modifiers::empty())
                }
                _ => (self.public_name(class, name), Modifiers::PUBLIC),
            };
            let field = self.assembly.add_field(class, name, held(initial.ty()), modifiers);
            code.constant(initial).set(field, held(initial.ty()));
            self.globals.push(field);
        }
        self.define_returning(MethodId::EXECUTION_ENVIRONMENT_NEW, code);
    }
}
