//! Asks a launcher for its plans, with described arrays and no GPU.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use serde_json::{json, Value};
use tileport_support::launcher::internals::assuming;
use tileport_support::launcher::{DType, Described, Launch, LaunchError};

use crate::case::{ArraySpec, Case, Harness};

pub struct Probe(Case);

type Planned = Result<Value, LaunchError>;

impl Harness for Probe {
    type Array<T: DType> = Described<T>;
    type Outcome = Planned;

    fn case(&self) -> &Case {
        &self.0
    }

    fn make<T: DType>(&self, spec: &ArraySpec) -> Described<T> {
        Described::strided(&spec.shape, &spec.strides, spec.offset).labelled(&spec.name)
    }

    fn run(&self, launch: Launch) -> Planned {
        let (entry, plan) = launch.inspect_plan()?;
        Ok(json!({"module": entry.path, "plan": plan}))
    }
}

static LAST_PANIC: Mutex<Value> = Mutex::new(Value::Null);

/// Reads a list of cases from standard input, and answers each with a plan or the reason for none.
/// If the launcher asks where it runs, `by_arch` has its answer on each architecture that it names.
pub fn main(call: fn(&Probe) -> Result<Planned, LaunchError>) {
    panic::set_hook(Box::new(|info| {
        let payload = info.payload();
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let place = info.location();
        *LAST_PANIC.lock().unwrap() = json!({
            "failed": format!("the launcher panicked: {}", message.unwrap_or("no message")),
            "file": place.map(|place| place.file()),
            "line": place.map(|place| place.line()),
        });
    }));
    let cases: Vec<Case> = serde_json::from_reader(std::io::stdin().lock()).expect("a list of cases");
    for case in cases {
        let probe = Probe(case);
        let (mut answer, archs) = assuming(None, || plan(call, &probe));
        for arch in archs {
            answer["by_arch"][arch] = assuming(Some(arch), || plan(call, &probe)).0;
        }
        crate::answer(&answer);
    }
}

fn plan(call: fn(&Probe) -> Result<Planned, LaunchError>, probe: &Probe) -> Value {
    match panic::catch_unwind(AssertUnwindSafe(|| call(probe)?)) {
        Ok(Ok(plan)) => plan,
        Ok(Err(error)) if is_refusal(&error, &probe.0) => json!({"unsupported": error.to_string()}),
        Ok(Err(error)) => json!({"failed": error.to_string()}),
        Err(_) => LAST_PANIC.lock().unwrap().take(),
    }
}

/// A grid that does not fit is the caller's matter if the caller gave it, and else the launcher's mistake.
fn is_refusal(error: &LaunchError, case: &Case) -> bool {
    match error {
        LaunchError::Unsupported(_) => true,
        LaunchError::Grid(grid, _) => *grid == case.grid,
        _ => false,
    }
}
