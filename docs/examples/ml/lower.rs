//! From the tree to AIR.

use std::collections::HashMap;

use airloom::air::{BodyBuilder, DataId, DataItem, FunctionId, Label, Linkage, LocalId, Module, TagId};
use airloom::catalog::{TrapKind, Type};

use crate::runtime::{self, WORD, signature, to_number, to_value};
use crate::syntax::{Expr, Function, Kind, Mistake, Place};

/// Where a name's value is.
#[derive(Clone, Copy)]
enum Home {
    Local(LocalId),
    /// A table, or a closure that captures nothing: read-only data.
    Static(DataId),
}

/// What the code around an expression means for it.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The number of values on the stack.
    depth: u32,
    /// Whether the function returns its value at once.
    is_tail: bool,
    /// The innermost handler of this function, and the depth at its `try`.
    handler: Option<(Label, u32)>,
}

impl Context {
    /// For an operand, with so many more values below it.
    fn above(self, values: usize) -> Context {
        Context { depth: self.depth + values as u32, is_tail: false, ..self }
    }
}

struct Lowering<'a> {
    module: Module,
    file: &'a str,
    allocate: FunctionId,
    look_up: FunctionId,
    tags: HashMap<&'a str, TagId>,
    /// The function that is being written, and the names in scope, the innermost last.
    function: FunctionId,
    names: Vec<(&'a str, Home)>,
}

pub fn lower(file: &str, program: &Expr) -> Result<Module, Mistake> {
    let mut module = Module::new();
    let (allocate, look_up) = (runtime::allocate(&mut module), runtime::look_up(&mut module));
    module.main();
    let function = module.declarations().main().expect("`main` has declared it");
    let mut lowering =
        Lowering { module, file, allocate, look_up, tags: HashMap::new(), function, names: Vec::new() };
    lowering.expr(program, Context::default())?;
    to_number(&mut lowering.module.main());
    Ok(lowering.module)
}

impl<'a> Lowering<'a> {
    /// Goes on with the current function. Traps and debuggers will show this place.
    fn at(&mut self, (line, column): Place) -> BodyBuilder<'_> {
        let mut code = self.module.body(self.function);
        code.loc(self.file, line, column);
        code
    }

    fn home(&self, name: &str) -> Option<Home> {
        self.names.iter().rfind(|it| it.0 == name).map(|it| it.1)
    }

    fn tag(&mut self, name: &'a str) -> TagId {
        *self.tags.entry(name).or_insert_with(|| self.module.tag(name, [Type::I64], Linkage::Private))
    }

    fn get(&mut self, home: Home, place: Place) {
        match home {
            Home::Local(local) => self.at(place).local_get(local),
            Home::Static(data) => self.at(place).addr(data).i64_from_ptr(),
        };
    }

    /// Pops a value into a new local.
    fn set(&mut self, name: &str, place: Place) -> Home {
        let mut code = self.at(place);
        let local = code.local(name, Type::I64);
        code.local_set(local);
        Home::Local(local)
    }

    /// Follows a call or a throw.
    fn catch(&mut self, place: Place, context: Context) {
        if let Some((label, depth)) = context.handler {
            self.at(place).catch(label, depth);
        }
    }

    fn with_name(
        &mut self,
        name: &'a str,
        home: Home,
        body: &Expr<'a>,
        context: Context,
    ) -> Result<(), Mistake> {
        self.names.push((name, home));
        self.expr(body, context)?;
        self.names.pop();
        Ok(())
    }

    /// Pushes the expression's value.
    fn expr(&mut self, expr: &Expr<'a>, context: Context) -> Result<(), Mistake> {
        let place = expr.place;
        match &expr.kind {
            Kind::Number(number) => to_value(self.at(place).push(*number)),
            Kind::Name(_) | Kind::Table(_) | Kind::Function(_) => {
                if let Some(home) = self.value(expr, context)? {
                    self.get(home, place);
                }
            }
            Kind::Binary(operator, operands) => self.binary(operator, operands, place, context)?,
            Kind::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let [is_false, done] = [(); 2].map(|()| self.at(place).label(""));
                self.expr(condition, context.above(0))?;
                to_number(&mut self.at(place));
                self.at(place).i64_eqz().jmp_if(is_false);
                self.expr(then, context)?;
                self.at(then.place).jmp(done).place(is_false);
                self.expr(otherwise, context)?;
                self.at(otherwise.place).place(done);
            }
            Kind::Let(name, parts) => {
                let [value, body] = &**parts;
                let home = self.value(value, context.above(0))?.unwrap_or_else(|| self.set(name, place));
                self.with_name(name, home, body, context)?;
            }
            Kind::Apply(callee, arguments) => self.apply(callee, arguments, context)?,
            Kind::Raise(name, value) => {
                let tag = self.tag(name);
                self.expr(value, context.above(0))?;
                self.at(place).throw(tag);
                self.catch(place, context);
            }
            Kind::Try(name, value, parts) => {
                let ([body, handler], tag) = (&**parts, self.tag(name));
                let [caught, is_ours, done] = [(); 3].map(|()| self.at(place).label(""));
                self.expr(body, Context { handler: Some((caught, context.depth)), ..context.above(0) })?;
                self.at(body.place).jmp(done);
                self.at(handler.place).place(caught).dup().exn_is(tag).jmp_if(is_ours).rethrow();
                self.catch(handler.place, context);
                self.at(handler.place).place(is_ours).exn_values(tag);
                let home = self.set(value, handler.place);
                self.with_name(value, home, handler, context)?;
                self.at(handler.place).place(done);
            }
        }
        Ok(())
    }

    /// Gives the home of a value that has one. Any other is pushed.
    fn value(&mut self, expr: &Expr<'a>, context: Context) -> Result<Option<Home>, Mistake> {
        match &expr.kind {
            Kind::Name(name) => {
                self.home(name).map(Some).ok_or_else(|| Mistake(expr.place, format!("`{name}` is unknown")))
            }
            Kind::Table(items) => self.table(items).map(Some),
            Kind::Function(function) => self.closure(function, expr.place),
            _ => self.expr(expr, context).map(|()| None),
        }
    }

    fn binary(
        &mut self,
        operator: &str,
        operands: &[Expr<'a>; 2],
        place: Place,
        context: Context,
    ) -> Result<(), Mistake> {
        for (index, operand) in operands.iter().enumerate() {
            self.expr(operand, context.above(index))?;
            to_number(&mut self.at(place));
        }
        let mut code = self.at(place);
        to_value(match operator {
            "+" => code.i64_add(),
            "-" => code.i64_sub(),
            "*" => code.i64_mul(),
            "/" => code.i64_div_s(),
            "%" => code.i64_rem_s(),
            "=" => code.i64_eq().i32_from_bool().i64_extend_i32_u(),
            _ => code.i64_lt_s().i32_from_bool().i64_extend_i32_u(),
        });
        Ok(())
    }

    /// Applying a number traps, and so does the wrong number of arguments.
    fn apply(&mut self, callee: &Expr<'a>, arguments: &[Expr<'a>], context: Context) -> Result<(), Mistake> {
        let (place, signature) = (callee.place, self.module.signature(signature(arguments.len())));
        self.expr(callee, context.above(0))?;
        let mut code = self.at(place);
        let closure = code.local("", Type::Ptr);
        code.dup().push(1i64).i64_and().i64_eqz().bool_not().trap_if(TrapKind::SignatureMismatch);
        code.ptr_from_i64().local_tee(closure);
        for (index, argument) in arguments.iter().enumerate() {
            self.expr(argument, context.above(index + 1))?;
        }
        self.at(place).local_get(closure).func_load();
        if context.is_tail {
            self.at(place).tail_call_indirect(signature);
        } else {
            self.at(place).call_indirect(signature);
            self.catch(place, context);
        }
        Ok(())
    }

    fn constant(&mut self, name: &str, items: Vec<DataItem>) -> DataId {
        let id = self.module.data(name, [], Linkage::Private);
        let data = self.module.data_mut(id);
        (data.items, data.is_const) = (items, true);
        id
    }

    fn table(&mut self, items: &[Expr<'a>]) -> Result<Home, Mistake> {
        let mut words = vec![DataItem::Func(self.look_up), DataItem::Value((items.len() as i64).into())];
        for item in items {
            words.push(if let Kind::Number(number) = item.kind {
                DataItem::Value((2 * number + 1).into())
            } else if let Some(Home::Static(data)) = self.value(item, Context::default())? {
                DataItem::Address(data.into(), 0)
            } else {
                return Err(Mistake(item.place, "a table holds only constants".to_owned()));
            });
        }
        Ok(Home::Static(self.constant("table", words)))
    }

    fn closure(&mut self, source: &Function<'a>, place: Place) -> Result<Option<Home>, Mistake> {
        let function = self.module.function(source.name, signature(source.params.len()), Linkage::Private);
        let used =
            self.names.iter().filter(|(name, _)| source.body.mentions(name) && !source.params.contains(name));
        let used = Vec::from_iter(used.copied());
        let captured =
            Vec::from_iter(used.iter().map(|it| it.1).filter(|home| matches!(home, Home::Local(_))));

        let outer = (std::mem::replace(&mut self.function, function), std::mem::take(&mut self.names));
        self.enter(source, used, place);
        self.expr(&source.body, Context { is_tail: true, ..Context::default() })?;
        (self.function, self.names) = outer;

        if captured.is_empty() {
            let data = self.constant(&format!("{}.closure", source.name), vec![DataItem::Func(function)]);
            return Ok(Some(Home::Static(data)));
        }
        let allocate = self.allocate;
        self.at(place)
            .push(WORD * (1 + captured.len() as i64))
            .call(allocate)
            .dup()
            .func_ref(function)
            .func_store();
        for (index, home) in (1..).zip(captured) {
            self.at(place).dup().push(WORD * index).ptr_add();
            self.get(home, place);
            self.at(place).i64_store();
        }
        self.at(place).i64_from_ptr();
        Ok(None)
    }

    /// Starts a function: brings into scope what it uses from outside, itself, and its parameters.
    fn enter(&mut self, source: &Function<'a>, used: Vec<(&'a str, Home)>, place: Place) {
        let (closure, mut offset) = (self.at(place).param(0), 0);
        for (name, mut home) in used {
            if let Home::Local(_) = home {
                offset += WORD;
                self.at(place).local_get(closure).push(offset).ptr_add().i64_load();
                home = self.set(name, place);
            }
            self.names.push((name, home));
        }
        if source.is_recursive {
            self.at(place).local_get(closure).i64_from_ptr();
            let home = self.set(source.name, place);
            self.names.push((source.name, home));
        }
        for (index, &name) in (1..).zip(&source.params) {
            let param = self.at(place).param(index);
            self.names.push((name, Home::Local(param)));
        }
    }
}
