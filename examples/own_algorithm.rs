//! An all-reduce of your own: proved right, and timed beside the built-in ring.

use collsim::{Algorithm, Bytes, Collective, Lane, Request, Result, System};

/// Every rank sends each other rank its block to sum, and the sums then go round a ring.
fn scatter_then_ring(lane: &mut Lane) {
    let (me, ranks) = (lane.rank(), lane.ranks());
    for peer in me + 1..me + ranks {
        lane.start(peer, peer..peer + 1);
    }
    lane.flush();
    for peer in me + 1..me + ranks {
        lane.receive_and_add(peer, me..me + 1);
    }
    lane.repeat(ranks - 1, -1, |lane| {
        lane.send(me + 1, me..me + 1).receive(me - 1, me - 1..me);
    });
}

fn main() -> Result<()> {
    let system = System::load("sip6")?;
    let mine = Algorithm::new("scatter-then-ring", Collective::AllReduce, scatter_then_ring);
    for algorithm in [mine, Algorithm::named("ring")?] {
        let request = Request::new(Bytes::kib(96)).algorithm(algorithm);
        let (verdict, prediction) = (system.verify(&request)?, system.simulate(&request)?);
        println!("{}: {verdict:?}, {:.1} us", prediction.algorithm, prediction.time.us());
    }
    Ok(())
}
