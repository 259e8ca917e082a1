//! The device of tileport's checks. It has no memory, and notes what it is asked to do.
//!
//! Calls come in as lines of words, and traces go out as marked lines of JSON.

mod input;
mod json;
pub mod noting;
pub mod sketch;

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Arc;

use crate::glue::{self, GlueKernels};
use crate::ops::*;
pub use input::{Input, Take};
use json::object;
pub use json::{fields, Json};

/// The number that a trace gives a piece of memory.
struct Buffer(i64);

impl Buffer {
    fn of(tensor: &DynTensor) -> i64 {
        tensor.storage().downcast_ref::<Self>().expect("the recorder made every array").0
    }
}

/// Ends a call that has asked for far more than its Python.
struct Endless;

const GLUE: GlueKernels = GlueKernels {
    copy: Some(Kernel::of(&KernelPort { name: "copy", id: 0, is_safe: true })),
    combine: Some(Kernel::of(&KernelPort { name: "combine", id: 0, is_safe: true })),
    compute: Some(Kernel::of(&KernelPort { name: "compute", id: 0, is_safe: true })),
    reduce: Some(Kernel::of(&KernelPort { name: "reduce", id: 0, is_safe: true })),
};

pub struct Recorder {
    capability: (i64, i64),
    sm_count: i64,
    choice: i64,
    next_buffer: Cell<i64>,
    most_events: i64,
    with_glue: bool,
    reads: RefCell<std::vec::IntoIter<(f64, i64)>>,
    supplied: RefCell<std::vec::IntoIter<DynTensor>>,
    events: RefCell<Vec<String>>,
    forward: RefCell<String>,
    /// In a sketch, the events' lines are kept apart, so that two texts can give the same trace.
    lines: Option<RefCell<Vec<i64>>>,
}

impl Recorder {
    fn read(input: &mut Input, is_sketch: bool) -> Self {
        Self {
            capability: input.take(),
            sm_count: input.take(),
            choice: input.take(),
            next_buffer: Cell::new(input.take()),
            most_events: input.take(),
            with_glue: input.take(),
            reads: RefCell::new(input.take::<Vec<_>>().into_iter()),
            supplied: RefCell::new(input.take::<Vec<_>>().into_iter()),
            events: RefCell::default(),
            forward: RefCell::new(json::list(&[])),
            lines: is_sketch.then(RefCell::default),
        }
    }

    #[track_caller]
    fn note(&self, op: &str, members: &[(&str, String)]) {
        let mut events = self.events.borrow_mut();
        if events.len() as i64 >= self.most_events {
            panic::panic_any(Endless);
        }
        let line = noting::own_line(Location::caller());
        if let Some(lines) = &self.lines {
            lines.borrow_mut().push(line.unwrap_or(0));
            return events.push(members.iter().fold(op.to_string(), |text, member| text + " " + &member.1));
        }
        let head = [("op", op.json()), ("line", line.json())];
        events.push(object(&[&head, members].concat()));
    }

    /// The launches that a GPU would make for a write or a reduction, if they were asked for.
    fn launches(&self, lower: impl FnOnce() -> Result<()>) -> Result<(&'static str, String)> {
        let earlier = self.events.take();
        let lowered = if self.with_glue { lower() } else { Ok(()) };
        let launches = self.events.replace(earlier);
        lowered.map(|()| ("launches", json::list(&launches)))
    }

    /// A function of the caller's. Its result lies as the Python's did, and it fails where the Python got none.
    pub fn supplied(&self, name: &str, arguments: &[String]) -> Result<DynTensor> {
        let (model, storage) = (self.supplied.borrow_mut().next(), self.allocate(0)?);
        let out = match &model {
            // SAFETY: no element is ever read or written.
            Some(like) => unsafe {
                DynTensor::from_storage(storage, like.offset(), like.shape(), like.strides(), like.dtype())?
            },
            None => (self as &dyn Device).empty([0], Dtype::F32)?,
        };
        self.note("supplied", &[("name", name.json()), ("args", json::list(arguments)), ("out", out.json())]);
        model.map(|_| out).ok_or_else(|| OpError::Invalid(format!("`{name}` refuses its arguments")))
    }

    pub fn end_forward(&self, result: &dyn Json) {
        self.forward.replace([result].json());
    }
}

// SAFETY: nothing ever touches the memory.
unsafe impl Device for Recorder {
    fn capability(&self) -> (i64, i64) {
        self.capability
    }

    fn sm_count(&self) -> i64 {
        self.sm_count
    }

    fn allocate(&self, _bytes: usize) -> Result<Storage> {
        Ok(Arc::new(Buffer(self.next_buffer.replace(self.next_buffer.get() + 1))))
    }

    fn address(&self, tensor: &DynTensor) -> u128 {
        ((Buffer::of(tensor) as u128) << 64) + (tensor.offset() * tensor.dtype().size()) as u128
    }

    unsafe fn enqueue(&self, kernel: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()> {
        let hints = [
            ("occupancy", kernel.occupancy),
            ("num_ctas", kernel.num_ctas),
            ("num_worker_warps", kernel.num_worker_warps),
            ("opt_level", kernel.opt_level),
        ];
        let hints: Vec<_> = hints.iter().filter_map(|&(name, value)| Some((name, value?.json()))).collect();
        let arguments: Vec<_> = arguments.iter().map(|each| each.argument()).collect();
        self.note(
            "launch",
            &[
                ("kernel", kernel.port.name.json()),
                ("grid", grid.json()),
                ("hints", object(&hints)),
                ("args", arguments.json()),
            ],
        );
        Ok(())
    }

    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()> {
        let launches = self.launches(|| glue::write(self, &GLUE, out, value))?;
        self.note("write", &[("out", out.json()), ("value", value.json()), launches]);
        Ok(())
    }

    fn enqueue_reduction(&self, kind: Reduction, out: &DynTensor, input: &DynTensor, axes: u32) -> Result<()> {
        let listed: Vec<i64> = (0..input.ndim()).filter(|axis| axes >> axis & 1 == 1).collect();
        let launches = self.launches(|| glue::reduce(self, &GLUE, kind, out, input, axes))?;
        let name = format!("{kind:?}").to_lowercase();
        self.note(
            "reduce",
            &[("kind", name.json()), ("out", out.json()), ("input", input.json()), ("axes", listed.json()), launches],
        );
        Ok(())
    }

    fn fetch(&self, tensor: &DynTensor) -> Result<Number> {
        let (real, whole) = self.reads.borrow_mut().next().unwrap_or((1.0, 1));
        let value = match tensor.dtype() {
            Dtype::Bool => Number::Bool(real != 0.0),
            dtype if dtype.is_float() => Number::Float(real),
            _ => Number::Int(whole),
        };
        self.note("read", &[("input", tensor.json()), ("value", value.json())]);
        Ok(value)
    }

    fn choose(&self, best: usize, count: usize) -> usize {
        // A table that points outside its space must fail here as it would on a GPU.
        let choice = if best < count { self.choice % count as i64 } else { best as i64 };
        self.note("choice", &[("choice", choice.json()), ("count", (count as i64).json())]);
        choice as usize
    }
}

fn refusal(kind: &str, class: &str, message: &str, line: Option<i64>) -> (&'static str, String) {
    (
        "refusal",
        object(&[("kind", kind.json()), ("cls", class.json()), ("message", message.json()), ("line", line.json())]),
    )
}

fn panic_text(cause: &dyn std::any::Any) -> &str {
    cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied()).unwrap_or_default()
}

/// Answers each line of standard input. `call` gives the operator's result as JSON.
///
/// If the program has an argument, the answers are sketches.
pub fn serve(call: fn(&Recorder, &mut Input) -> Result<String>) {
    panic::set_hook(Box::new(|panic| noting::set_line(panic.location().and_then(noting::own_line))));
    let is_sketch = std::env::args().len() > 1;
    for line in std::io::stdin().lines().map_while(|line| line.ok()) {
        let mut input = Input::new(&line);
        let gpu = Recorder::read(&mut input, is_sketch);
        if is_sketch {
            sketch::start();
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| call(&gpu, &mut input)));
        let line = noting::take_line();
        if let Some(lines) = &gpu.lines {
            let forward = gpu.forward.take();
            let (ending, trace) = match outcome {
                Ok(Ok(result)) => ("result", gpu.events.take().join("\n") + &forward + &result),
                Ok(Err(OpError::Raised(class, message))) => ("raised", gpu.events.take().join("\n") + class + &message),
                Err(cause) if cause.is::<Endless>() => ("endless", "endless".into()),
                Err(cause) if panic_text(&*cause).contains("overflow") => ("overflow", "overflow".into()),
                Ok(Err(OpError::NotPorted(_))) => ("not-ported", "not ported".into()),
                _ => ("invalid", String::new()),
            };
            println!("@tileport {}", sketch::finish(ending, &trace, &lines.borrow(), &forward));
            continue;
        }
        let ending = match outcome {
            Ok(Ok(result)) => ("result", result),
            Ok(Err(OpError::Raised(class, message))) => refusal("raised", class, &message, line),
            Ok(Err(OpError::NotPorted(what))) => refusal("not-ported", "", &what, line),
            Ok(Err(error)) => refusal("invalid", "", &error.to_string(), line),
            Err(cause) if cause.is::<Endless>() => refusal("endless", "", "goes on far longer than the Python", line),
            Err(cause) => refusal("panic", "", panic_text(&*cause), line),
        };
        let (events, forward) = (json::list(&gpu.events.borrow()), gpu.forward.take());
        println!("@tileport {}", object(&[("events", events), ("forward", forward), ending]));
    }
}
