//! Which rows match, and which are kept.

use crate::support::Sandbox;
use crate::support::routes::{self, lines};

#[test]
fn each_kind_keeps_its_rows() {
    let sandbox = Sandbox::with_sides("1,a\n1,b\n2,c\n,d\n", "1,x\n1,y\n3,z\n,w\n");
    let pairs = "1,a,x\n1,a,y\n1,b,x\n1,b,y\n";
    let (left, right) = ("2,c,-\n,d,-\n", "3,-,z\n,-,w\n");
    for (how, expected) in [
        ("inner", pairs.to_owned()),
        ("left", [pairs, left].concat()),
        ("right", [pairs, right].concat()),
        ("full", [pairs, left, right].concat()),
        ("left-semi", "1,a\n1,b\n".to_owned()),
        ("left-anti", "2,c\n,d\n".to_owned()),
        ("right-semi", "1,x\n1,y\n".to_owned()),
        ("right-anti", "3,z\n,w\n".to_owned()),
    ] {
        sandbox.each_gives(&routes::all(&format!("--how={how} --fill=- --format=csv")), expected);
    }
}

#[test]
fn the_known_traps_of_other_tools_are_avoided() {
    for (stations, records, flags, expected) in [
        (
            "00001,北京\n",
            "00001,20180101,15\n00002,20180101,9\n",
            "--how=right",
            "00001,北京,20180101,15\n00002,,20180101,9\n",
        ),
        (
            ",ghost\n00001,北京\n",
            ",20180102,9\n00001,20180101,15\n",
            "",
            "00001,北京,20180101,15\n",
        ),
        ("1,北京\n1,Peking\n", "1,a\n1,b\n", "", "1,北京,a\n1,北京,b\n1,Peking,a\n1,Peking,b\n"),
        (
            "00001,北京\n00002,上海\n",
            "00002,20180101,9\n00001,20180101,15\n",
            "",
            "00001,北京,20180101,15\n00002,上海,20180101,9\n",
        ),
        (
            "00001,北京\n00003,广州\n",
            "00001,20180101,15\n",
            "--how=full --fill=NA",
            "00001,北京,20180101,15\n00003,广州,NA,NA\n",
        ),
        (
            "id,name\n1,北京\n",
            "id,name\n1,rain\n2,snow\n",
            "--header --how=full",
            "id,station_name,record_name\n1,北京,rain\n2,,snow\n",
        ),
        ("7,12,A\n71,2,B\n", "71,2,x\n", "--key=1,2", "71,2,B,x\n"),
        ("00001,none\n1,other\n", "00001,20180101,015\n", "", "00001,none,20180101,015\n"),
    ] {
        let routes = routes::all(&format!("{flags} --format=csv"));
        Sandbox::with_sides(stations, records).each_gives(&routes, expected);
    }
}

#[test]
fn keys_match_exactly_unless_a_flag_says_otherwise() {
    for (stations, records, flags, expected) in [
        (" k ,a\n", "k,x\n\"k\",y\nK,z\n", "", "k,a,x\nk,a,y\n"),
        ("Zürich,a\n", "ZÜRICH,x\nzurich,y\n", "--ignore-case", "Zürich,a,x\n"),
        ("007,a\n0,b\n", "7,x\n000,y\n70,z\n", "--ignore-leading-zeros", "007,a,x\n0,b,y\n"),
        (
            "0a,s\n",
            "A,x\n00B,y\n",
            "--ignore-case --ignore-leading-zeros --how=right",
            "0a,s,x\n00B,,y\n",
        ),
        ("k,,a\n", "k,,x\n", "--key=1-2 --how=full", "k,,a,\nk,,,x\n"),
        ("\"a,b\",c,s\n", "a,\"b,c\",x\n\"a,b\",c,y\n", "--key=1,2", "\"a,b\",c,s,y\n"),
        ("a\tb,s\na,t\n", "a\tb,x\na,y\n", "--delimiter=,", "a\tb,s,x\na,t,y\n"),
    ] {
        let routes = routes::all(&format!("{flags} --format=csv"));
        Sandbox::with_sides(stations, records).each_gives(&routes, expected);
    }
}

#[test]
fn a_key_with_more_stations_than_fit_in_memory_gives_every_pair() {
    let sandbox = Sandbox::with_sides(lines(3000, |n| format!("k,{n}")), "k,0\nk,1\n");
    let expected = lines(6000, |n| format!("k\t{}\tk,{}", n / 2, n % 2));
    let mut routes = routes::all("");
    routes.extend(["", "--pack"].map(|pack| routes::pipe("", pack) + " --memory=16K"));
    sandbox.each_gives(&routes, expected);
}

#[test]
fn a_record_pairs_with_more_stations_than_a_batch_holds() {
    for count in [255, 256, 257, 512] {
        let sandbox = Sandbox::with_sides(lines(count, |n| format!("1,s{n}")), "1,x\n");
        let expected = lines(count, |n| format!("1\ts{n}\t1,x"));
        sandbox
            .each_gives(&["mrjoin join S R".into(), "mrjoin join S R --sorted".into()], expected);
    }
}
