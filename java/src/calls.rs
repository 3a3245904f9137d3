//! Who calls a method, as the compiler resolved it in the project's class files.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use cafebabe::attributes::{AttributeData, AttributeInfo};
use cafebabe::bytecode::Opcode;
use cafebabe::constant_pool::{BootstrapArgument, NameAndType};
use cafebabe::{ClassFile, MethodAccessFlags, MethodInfo};
use serde::Serialize;
use walkdir::WalkDir;

use crate::Build;
use crate::error::{At, Result};
use crate::project::files::relative;
use crate::source::simple_name;

const MAX_CHAIN: usize = 6;

/// One call on the way to a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallSite {
    /// As `a.b.Class#method`. A constructor is `<init>`.
    pub caller: String,
    pub file: String,
    pub line: usize,
    pub is_in_test: bool,
}

#[derive(Default)]
pub struct CallGraph {
    methods: Vec<Compiled>,
    supertypes: HashMap<String, Vec<String>>,
    /// By the name and descriptor that are called.
    calls: HashMap<String, Vec<Call>>,
    declared: HashSet<(String, String)>,
}

struct Compiled {
    class: String,
    name: String,
    signature: String,
    file: String,
    lines: Vec<usize>,
    flags: MethodAccessFlags,
    is_test: bool,
}

struct Call {
    from: usize,
    line: usize,
    owner: String,
    is_virtual: bool,
}

impl CallGraph {
    pub fn of(build: &Build) -> Result<Self> {
        build.ensure_compiles()?;
        let mut graph = Self::default();
        for module in build.modules() {
            for (half, is_test) in [(&module.main, false), (&module.test, true)] {
                let files =
                    WalkDir::new(module.folder.join(&half.classes)).sort_by_file_name().into_iter().flatten();
                for path in
                    files.map(|it| it.into_path()).filter(|it| it.extension().is_some_and(|it| it == "class"))
                {
                    let bytes = std::fs::read(&path).at(&path)?;
                    let class = cafebabe::parse_class(&bytes).map_err(std::io::Error::other).at(&path)?;
                    let source = source_path(&class);
                    if let Some(file) =
                        module.roots(half).map(|root| root.join(&source)).find(|it| it.is_file())
                    {
                        graph.add(&class, relative(&file, &module.tree), is_test);
                    }
                }
            }
        }
        Ok(graph)
    }

    fn add(&mut self, class: &ClassFile, file: &Path, is_test: bool) {
        let name = class.this_class.to_string();
        // Every class is an `Object`, so a call of its methods says nothing about which one runs.
        let above = class.super_class.iter().chain(&class.interfaces).map(ToString::to_string);
        self.supertypes.insert(name.clone(), above.filter(|it| it != "java/lang/Object").collect());
        for method in &class.methods {
            let signature = format!("{}{}", method.name, method.descriptor);
            self.declared.insert((name.clone(), signature.clone()));
            let lines = self.add_calls(class, method);
            self.methods.push(Compiled {
                class: name.clone(),
                name: method.name.to_string(),
                signature,
                file: file.display().to_string(),
                lines,
                flags: method.access_flags,
                is_test,
            });
        }
    }

    /// Gives the method's lines. Making a lambda or a method reference counts as calling it.
    fn add_calls(&mut self, class: &ClassFile, method: &MethodInfo) -> Vec<usize> {
        let Some(code) =
            find(&method.attributes, |it| if let AttributeData::Code(it) = it { Some(it) } else { None })
        else {
            return Vec::new();
        };
        let table = find(&code.attributes, |it| {
            if let AttributeData::LineNumberTable(it) = it { Some(&it[..]) } else { None }
        });
        let table = table.unwrap_or_default();
        let bootstraps = find(&class.attributes, |it| {
            if let AttributeData::BootstrapMethods(it) = it { Some(&it[..]) } else { None }
        });
        for (offset, opcode) in code.bytecode.iter().flat_map(|it| &it.opcodes) {
            let mut add = |owner: &str, NameAndType { name, descriptor }: &NameAndType, is_virtual| {
                let entry = table
                    .iter()
                    .filter(|it| usize::from(it.start_pc) <= *offset)
                    .max_by_key(|it| it.start_pc);
                let (from, line) = (self.methods.len(), entry.map_or(0, |it| it.line_number.into()));
                let call = Call { from, line, owner: owner.to_owned(), is_virtual };
                self.calls.entry(format!("{name}{descriptor}")).or_default().push(call);
            };
            match opcode {
                Opcode::Invokevirtual(it) | Opcode::Invokeinterface(it, _) => {
                    add(&it.class_name, &it.name_and_type, true)
                }
                Opcode::Invokestatic(it) | Opcode::Invokespecial(it) => {
                    add(&it.class_name, &it.name_and_type, false)
                }
                Opcode::Invokedynamic(it) => {
                    let bootstrap = bootstraps.and_then(|all| all.get(usize::from(it.attr_index)));
                    for argument in bootstrap.iter().flat_map(|it| &it.arguments) {
                        if let BootstrapArgument::MethodHandle(it) = argument {
                            add(&it.class_name, &it.member_ref, true);
                        }
                    }
                }
                _ => {}
            }
        }
        table.iter().map(|entry| entry.line_number.into()).collect()
    }

    /// Up to `most` shortest chains of calls into the method of this name that has code on one of these lines. Each starts at a test
    /// or at a public method, if there is a way from one.
    pub fn chains_to(&self, file: &str, (name, lines): (&str, &[usize]), most: usize) -> Vec<Vec<CallSite>> {
        let is_target = |method: &Compiled| {
            let own = if method.name == "<init>" {
                simple_name(&method.class).rsplit('/').next()
            } else {
                Some(&*method.name)
            };
            method.file == file
                && own == Some(name)
                && !method.is_made_up()
                && method.lines.iter().any(|line| lines.contains(line))
        };
        let mut seen: HashSet<_> =
            (0..self.methods.len()).filter(|it| is_target(&self.methods[*it])).collect();
        let mut open: VecDeque<_> = seen.iter().min().map(|it| (*it, Vec::new())).into_iter().collect();
        let mut chains = Vec::new();
        while let Some((callee, chain)) = open.pop_front().filter(|_| chains.len() < most) {
            let (method, calls) = (&self.methods[callee], self.callers(callee));
            let is_start =
                method.is_test || method.flags.contains(MethodAccessFlags::PUBLIC) || calls.is_empty();
            if !chain.is_empty() && !method.is_made_up() && (is_start || chain.len() >= MAX_CHAIN) {
                chains.push(chain);
                continue;
            }
            for call in calls.into_iter().filter(|call| seen.insert(call.from)) {
                let (caller, mut chain) = (&self.methods[call.from], chain.clone());
                let name = format!("{}#{}", caller.class.replace('/', "."), caller.name);
                match chain.first_mut().filter(|_| method.is_made_up() && method.name.starts_with("lambda$"))
                {
                    // The call stands in the lambda, and belongs to the method around that.
                    Some(CallSite { caller, .. }) => *caller = name,
                    None if caller.is_made_up() && !caller.name.starts_with("lambda$") => {}
                    None => chain.insert(
                        0,
                        CallSite {
                            caller: name,
                            file: caller.file.clone(),
                            line: call.line,
                            is_in_test: caller.is_test,
                        },
                    ),
                }
                open.push_back((call.from, chain));
            }
        }
        chains
    }

    /// Main code first. A virtual call counts for each method that it could reach.
    fn callers(&self, callee: usize) -> Vec<&Call> {
        let Compiled { class, signature, flags, .. } = &self.methods[callee];
        let can_override = !flags.intersects(MethodAccessFlags::PRIVATE | MethodAccessFlags::STATIC);
        let reaches = |call: &&Call| {
            let mut above = self.lineage(&call.owner).into_iter();
            let declaring = above.find(|it| self.declared.contains(&(it.to_string(), signature.clone())));
            declaring == Some(class)
                || call.is_virtual && can_override && self.lineage(class).contains(&&*call.owner)
        };
        let mut calls: Vec<_> = self.calls.get(signature).into_iter().flatten().filter(reaches).collect();
        calls.sort_by_key(|call| self.methods[call.from].is_test);
        calls
    }

    /// The class, its superclasses, and then its interfaces.
    fn lineage<'a>(&'a self, class: &'a str) -> Vec<&'a str> {
        let (mut all, mut open) = (Vec::new(), vec![class]);
        while let Some(class) = open.pop() {
            if !all.contains(&class) {
                all.push(class);
                open.extend(self.supertypes.get(class).into_iter().flatten().rev().map(String::as_str));
            }
        }
        all
    }
}

impl Compiled {
    /// By the compiler: a bridge, an accessor or a lambda's body.
    fn is_made_up(&self) -> bool {
        self.flags.contains(MethodAccessFlags::SYNTHETIC)
    }
}

fn find<'a, 'b, T>(
    attributes: &'a [AttributeInfo<'b>],
    pick: impl Fn(&'a AttributeData<'b>) -> Option<T>,
) -> Option<T> {
    attributes.iter().find_map(|attribute| pick(&attribute.data))
}

/// Below its root.
fn source_path(class: &ClassFile) -> String {
    let (package, name) = class.this_class.split_at(class.this_class.rfind('/').map_or(0, |at| at + 1));
    let named = find(&class.attributes, |it| {
        if let AttributeData::SourceFile(it) = it { Some(it.to_string()) } else { None }
    });
    format!(
        "{package}{}",
        named.unwrap_or_else(|| format!("{}.java", name.split('$').next().unwrap_or(name)))
    )
}
