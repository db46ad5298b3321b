//! The one further measurement that would narrow a prediction's interval most.

use std::fmt;

use collsim_base::{Bytes, Collective, Method, Micros, Protocol, Result, counted};
use collsim_collectives::Algorithm;
use collsim_collectives::nccl::Environment;
use collsim_machine::{Calibration, Coverage, System};
use collsim_measure::nccl_tests::program_name;
use collsim_sim::{Forecast, Options, Request, distance, plan};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::Serialize;

const SMALLEST: Bytes = Bytes(8);
/// A sweep is judged by its largest size over each of these.
const SWEEP: [u64; 4] = [1, 1 << 4, 1 << 9, 1 << 16];
/// A run on more nodes, or a forced one, must leave at most this share of the width that a simpler one leaves.
const WORTHWHILE: f64 = 0.97;

/// A prediction that is wanted.
#[derive(Clone, Debug)]
pub struct Question {
    pub collective: Collective,
    /// Hosts, as in a measurement. By default, eight times as many as were measured.
    pub nodes: Option<u32>,
    pub size: Bytes,
    pub algorithm: Option<Algorithm>,
}

#[derive(Clone, Debug, Serialize)]
pub struct MeasuringAdvice {
    pub collective: Collective,
    pub nodes: u32,
    pub size_bytes: u64,
    /// The prediction for queued calls, and its interval.
    pub time_us: Micros,
    pub time_low_us: Micros,
    pub time_high_us: Micros,
    /// The root of the ratio of the interval's ends, now and if the measurement agrees with the model.
    pub interval_factor: f64,
    pub interval_factor_after: f64,
    pub command: String,
}

/// A sweep of the question's collective up to its size.
#[derive(Clone)]
struct Sweep {
    hosts: u32,
    forced: Option<(Algorithm, Protocol)>,
}

struct Asked<'a> {
    system: &'a System,
    seen: &'a Calibration,
    /// On the question's nodes.
    sized: System,
    request: Request,
    forecast: Forecast,
    ran: Algorithm,
}

/// `None` unless `system` is calibrated and runs the call with NCCL.
pub fn advise(system: &System, question: &Question, options: &Options) -> Result<Option<MeasuringAdvice>> {
    let Some(seen) = &system.spec().calibration else { return Ok(None) };
    let (most, nodes) = (seen.nodes[1], question.nodes.unwrap_or(seen.nodes[1].saturating_mul(8)));
    let sized = system.for_job(nodes.saturating_mul(system.ranks_per_host()), nodes)?;
    let request = Request::new(&sized, question.collective, question.size, question.algorithm.clone());
    let request = Request { queued: Some(Method::default()), ..request };
    let planned = plan(&sized, &request)?;
    let Some(nccl) = planned.nccl.filter(|_| planned.is_nccl()) else { return Ok(None) };
    let forced = nccl.tuner_time.map(|_| (planned.algorithm.clone(), nccl.protocol));
    let (forecast, prediction) = Forecast::with_run(&sized, seen, &request, options)?;
    let ([low, high], now) = (forecast.factors().map(|it| prediction.time.scaled(it)), width(&forecast));
    let asked = Asked { system, seen, sized, request, forecast, ran: planned.algorithm };

    // What the user is likely to have: twice the nodes measured so far, or the four that show all of a tree.
    let node = system.hosts_per_node();
    let within_reach = most.saturating_mul(2).max(if node == 1 { 4 } else { 2 }).min(nodes);
    let mut counts = vec![1, node, 2 * node, 4 * node, most, within_reach];
    counts.retain(|&hosts| hosts <= within_reach);
    counts.sort_unstable();
    counts.dedup();
    let ways = [None].into_iter().chain(forced.map(Some));
    let sweeps: Vec<_> =
        counts.into_iter().flat_map(|hosts| ways.clone().map(move |forced| Sweep { hosts, forced })).collect();
    let outcomes: Vec<_> =
        sweeps.into_par_iter().filter_map(|it| Some((asked.factor_after(&it, options).ok()?, it))).collect();
    let best =
        outcomes.into_iter().reduce(|best, next| if next.0.ln() < WORTHWHILE * best.0.ln() { next } else { best });
    Ok(best.map(|(after, sweep)| MeasuringAdvice {
        collective: question.collective,
        nodes,
        size_bytes: question.size.0,
        time_us: prediction.time.into(),
        time_low_us: low.into(),
        time_high_us: high.into(),
        interval_factor: now,
        interval_factor_after: after.min(now),
        command: asked.command(&sweep),
    }))
}

fn width(forecast: &Forecast) -> f64 {
    let [low, high] = forecast.factors();
    (high / low).sqrt()
}

impl Asked<'_> {
    /// With the members drawn together by as much of their variance as the sweep's rows explain.
    fn factor_after(&self, sweep: &Sweep, options: &Options) -> Result<f64> {
        let system = self.system.for_job(sweep.hosts * self.system.ranks_per_host(), sweep.hosts)?;
        let (algorithm, protocol) = sweep.forced.clone().unzip();
        let row = |share: u64| {
            let (size, algorithm) =
                (Bytes(self.request.size.0 / share), algorithm.clone().unwrap_or(Algorithm::Nccl(None)));
            let request = Request { size, algorithm, protocol, ..self.request.clone() };
            Forecast::with_run(&system, self.seen, &request, options).map(|(it, run)| (it, run.algorithm))
        };
        let (rows, ran): (Vec<_>, Vec<_>) = SWEEP.into_iter().map(row).collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let (count, noise) = (rows.len(), rows[0].noise.max(0.01));
        let among = DMatrix::from_fn(count, count, |a, b| rows[a].covariance(&rows[b]))
            + DMatrix::identity(count, count) * noise * noise;
        let with_question = DVector::from_fn(count, |row, _| rows[row].covariance(&self.forecast));
        let explained = among.cholesky().map_or(0.0, |it| it.solve(&with_question).dot(&with_question));
        let left = (1.0 - explained / self.forecast.covariance(&self.forecast).max(1e-12)).max(0.0).sqrt();

        let mut seen = self.seen.clone();
        seen.algorithms.extend(ran.into_iter().flatten());
        seen.coverage.push(Coverage {
            collective: self.request.collective,
            across_nodes: sweep.hosts > self.system.hosts_per_node(),
            sizes: [SMALLEST, self.request.size],
            nodes: [sweep.hosts; 2],
        });
        let members = self.forecast.members.iter().map(|&(weight, by)| (weight, left * by)).collect();
        let of_model = seen.model_error * distance(&self.sized, &self.request, &self.ran, &seen).sqrt();
        Ok(width(&Forecast { members, of_model, ..self.forecast }))
    }

    fn command(&self, sweep: &Sweep) -> String {
        let (gpus, largest) = (self.system.ranks_per_host(), self.request.size.max(SMALLEST).0.next_power_of_two());
        let variables = match sweep.forced {
            Some((Algorithm::Nccl(Some(algorithm)), protocol)) => Environment::forcing(algorithm, protocol),
            _ => Vec::new(),
        };
        let variables: String = variables.iter().map(|variable| format!(" -x {variable}")).collect();
        let (unit, power) =
            [("G", 30), ("M", 20), ("K", 10)].into_iter().find(|it| largest >> it.1 > 0).unwrap_or(("", 0));
        let (ranks, program) = (sweep.hosts * gpus, program_name(self.request.collective));
        format!(
            "mpirun -np {ranks} -N {gpus}{variables} {program} -b {} -e {}{unit} -f 2 -g 1",
            SMALLEST.0,
            largest >> power
        )
    }
}

impl fmt::Display for MeasuringAdvice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { collective, nodes, time_us, interval_factor: now, interval_factor_after: after, command, .. } = self;
        let (size, nodes) = (Bytes(self.size_bytes).in_words(), counted(nodes, "node"));
        let [time, low, high] = [*time_us, self.time_low_us, self.time_high_us].map(Micros::in_words);
        writeln!(
            f,
            "Prediction: {collective} of {size} on {nodes} takes {time}. Nine in ten measurements should lie between {low} and {high}."
        )?;
        match after.ln() < WORTHWHILE * now.ln() {
            true => {
                write!(
                    f,
                    "Measure next: this run would narrow that interval most, from a factor of {now:.2} on either side of its middle to about {after:.2}:\n  {command}"
                )
            }
            false => write!(f, "Measure next: no one run within reach would narrow that interval much."),
        }
    }
}
