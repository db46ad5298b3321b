//! What packets met, against time, and the tail of the messages' times.

use collsim_base::Time;
use collsim_report::{Axis, Chart, Panels, Scale, Series, Style};
use collsim_sim::{PortQueue, Queues};

pub fn queue_charts(title: String, queues: &Queues) -> Panels {
    let of_ports = |y: Axis, values: &dyn Fn(&PortQueue) -> Vec<(Time, f64)>| {
        let curve =
            |port: &PortQueue| Series::new(&port.link, Style::Line, values(port).into_iter().map(|(x, y)| (x.us(), y)));
        Chart {
            x: Axis::time("Time", Scale::Linear),
            y,
            series: queues.ports.iter().map(curve).collect(),
            ..Chart::default()
        }
    };
    let depths = of_ports(Axis::new("Queue at the worst ports", "KiB", Scale::Linear), &|port| {
        port.samples.iter().map(|(time, sample)| (*time, sample.depth as f64 / 1024.0)).collect()
    });
    let counts = queues.events().map(|(name, count)| {
        let so_far = |port: &PortQueue| port.so_far(count).into_iter().map(|(time, sum)| (time, sum as f64)).collect();
        of_ports(Axis::new(format!("Their {name} so far"), "", Scale::Linear), &so_far)
    });
    let tail = queues.message_times.tail.iter().map(|(time, share)| (time.us(), 100.0 * share));
    let tail = Chart {
        x: Axis::time("Time of a message", Scale::Linear),
        y: Axis::new("Messages that took at least that long", "%", Scale::Log),
        series: vec![Series::new("all messages", Style::Line, tail)],
        ..Chart::default()
    };
    Panels::new(title, [depths].into_iter().filter(|_| !queues.ports.is_empty()).chain(counts).chain([tail]))
}
