//! The proxy against servers that the tests start on loopback.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream},
    net::{TcpListener, TcpSocket, TcpStream},
};
use triyoke_connection::{Tunnel, limits::OPEN_CHANNELS};
use triyoke_egress::{
    EgressSettings, Gateway, Incident, MAX_HEAD_BYTES, Policy, Proxy, Reach, Refusal, SettingsError,
};

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi";
const ESTABLISHED: &str = "HTTP/1.1 200 OK\r\n\r\n";
/// `me:marker`, as a proxy receives it.
const CREDENTIALS: &str = "proxy-authorization: Basic bWU6bWFya2Vy";

/// Gives every request one reply, and keeps the requests.
struct Server {
    address: String,
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

struct Client(BufReader<DuplexStream>);

impl Server {
    async fn replying(reply: impl Into<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        let reply = reply.into();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let mut stream = BufReader::new(stream);
                while let Some(request) = read_message(&mut stream).await {
                    seen.lock().unwrap().push(request);
                    stream.write_all(reply.as_bytes()).await.unwrap();
                }
            }
        });
        Self {
            address: address.to_string(),
            port: address.port(),
            requests,
        }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Client {
    fn of(proxy: &Proxy) -> Self {
        let (near, far) = tokio::io::duplex(4 * MAX_HEAD_BYTES);
        let proxy = proxy.clone();
        tokio::spawn(async move { proxy.serve(Box::new(far)).await });
        Self(BufReader::new(near))
    }

    async fn send(&mut self, request: &str) -> String {
        self.0.write_all(request.as_bytes()).await.unwrap();
        read_message(&mut self.0).await.unwrap()
    }

    async fn get(&mut self, address: &str) -> String {
        self.send(&format!(
            "GET http://{address}/ HTTP/1.1\r\nhost: {address}\r\n\r\n"
        ))
        .await
    }

    async fn connect(&mut self, address: &str) -> String {
        self.send(&format!(
            "CONNECT {address} HTTP/1.1\r\nhost: {address}\r\n\r\n"
        ))
        .await
    }
}

async fn read_message(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream
            .read_line(&mut head)
            .await
            .ok()
            .filter(|read| *read > 0)?;
    }
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let length = length.map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_string(&mut head).await.ok()?;
    Some(head)
}

fn status(response: &str) -> &str {
    &response[9..12]
}

fn policy(settings: &EgressSettings, variables: &[(&str, &str)]) -> Result<Policy, SettingsError> {
    let variable = |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.to_owned());
    Policy::with_environment(settings, variable)
}

fn listing(hosts: &[&str]) -> EgressSettings {
    let allow_hosts = hosts.iter().map(ToString::to_string).collect();
    EgressSettings {
        allow_hosts,
        ..EgressSettings::default()
    }
}

fn proxy(hosts: &[&str]) -> Proxy {
    Proxy::new(policy(&listing(hosts), &[]).unwrap(), Reach::Public)
}

fn proxy_behind(upstream: &Server, settings: &EgressSettings) -> Proxy {
    let url = format!("http://me:marker@{}", upstream.address);
    let variables = [
        ("HTTPS_PROXY", &*url),
        ("http_proxy", &*url),
        ("NO_PROXY", "127.0.0.1"),
    ];
    Proxy::new(policy(settings, &variables).unwrap(), Reach::Public)
}

fn reasons_unreachable(proxy: &Proxy) -> Vec<String> {
    let reason = |incident| match incident {
        Incident::Unreachable { reason, .. } => reason,
        refused => panic!("{refused}"),
    };
    proxy.take_incidents().into_iter().map(reason).collect()
}

#[tokio::test]
async fn a_request_arrives_with_its_body_the_checked_host_and_no_proxy_headers() {
    let server = Server::replying(OK).await;
    let address = &server.address;
    let request = format!(
        "POST http://{address}/a?b HTTP/1.1\r\nhost: other.test\r\ncontent-length: 4\r\n\
         proxy-authorization: x\r\nconnection: x-hop\r\nx-hop: 1\r\n\r\nbody"
    );
    let response = Client::of(&proxy(&[address])).send(&request).await;
    assert!(response.ends_with("\r\n\r\nhi"), "{response}");
    let expected =
        format!("POST /a?b HTTP/1.1\r\nhost: {address}\r\ncontent-length: 4\r\n\r\nbody");
    assert_eq!(server.requests(), [expected]);
}

#[tokio::test]
async fn every_request_on_a_kept_connection_is_checked() {
    let listed = Server::replying(OK).await;
    let other = Server::replying(OK).await;
    let proxy = proxy(&[&listed.address]);
    let mut client = Client::of(&proxy);
    assert_eq!(status(&client.get(&listed.address).await), "200");
    assert_eq!(status(&client.get(&other.address).await), "403");
    assert_eq!(status(&client.connect(&other.address).await), "403");
    assert_eq!(status(&client.get(&listed.address).await), "200");
    assert_eq!(other.requests(), [""; 0]);
    let incidents = proxy.take_incidents();
    assert!(matches!(incidents[..], [Incident::Refused { port, .. }] if port == other.port));
    assert_eq!(proxy.take_incidents(), []);
}

#[tokio::test]
async fn a_refused_tunnel_names_the_setting_in_its_status_line() {
    let server = Server::replying(OK).await;
    let response = Client::of(&proxy(&[])).connect(&server.address).await;
    let remedy = format!("--allow-host {} or in egress.allow_hosts", server.address);
    assert!(
        response.lines().next().unwrap().ends_with(&remedy),
        "{response}"
    );
}

#[tokio::test]
async fn a_tunnel_carries_bytes_sent_before_its_answer_and_after_a_half_close() {
    let server = Server::replying(OK).await;
    let address = format!("localhost:{}", server.port);
    let mut client = Client::of(&proxy(&[&address]));
    let opened = client
        .send(&format!("CONNECT {address} HTTP/1.1\r\n\r\nearly\r\n\r\n"))
        .await;
    assert_eq!(status(&opened), "200");
    client.0.shutdown().await.unwrap();
    assert_eq!(read_message(&mut client.0).await.unwrap(), OK);
    assert_eq!(server.requests(), ["early\r\n\r\n"]);
}

#[tokio::test]
async fn a_name_is_judged_by_what_it_resolves_to() {
    let policy = policy(&listing(&[]), &[]).unwrap();
    for (host, entry) in [
        ("LocalHost.", "localhost"),
        ("0x7f.1", "127.0.0.1"),
        ("::1", "[::1]"),
    ] {
        let refusal = Refusal::NotPublic {
            entry: entry.into(),
        };
        assert_eq!(policy.resolve(host, 443, Reach::Public).await, Err(refusal));
    }
}

#[tokio::test]
async fn a_mirror_that_is_down_or_failing_is_unreachable_and_not_refused() {
    let failing = Server::replying("HTTP/1.1 503 Down\r\ncontent-length: 0\r\n\r\n").await;
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let down = not_listening.local_addr().unwrap().to_string();
    // A label of more than 63 bytes fails in the resolver, before any query is sent.
    let nameless = format!("{}.test", "x".repeat(64));
    let proxy = proxy(&[&failing.address, &down, &nameless]);
    let mut client = Client::of(&proxy);
    assert_eq!(status(&client.get(&failing.address).await), "503");
    assert_eq!(status(&client.connect(&down).await), "502");
    assert_eq!(status(&client.get(&nameless).await), "502");
    let reasons = reasons_unreachable(&proxy);
    assert_eq!(
        reasons[0],
        format!("cannot reach {}: it answered 503", failing.address)
    );
    assert!(
        reasons[1].contains("refused") && reasons[2].starts_with("cannot resolve"),
        "{reasons:?}"
    );
}

#[tokio::test]
async fn what_is_not_a_proxy_request_is_turned_away() {
    let server = Server::replying(OK).await;
    let proxy = proxy(&[&server.address]);
    let address = &server.address;
    let long = format!(
        "GET http://{address}/ HTTP/1.1\r\nx: {}",
        "y".repeat(2 * MAX_HEAD_BYTES)
    );
    for (request, expected) in [
        (format!("GET / HTTP/1.1\r\nhost: {address}"), "400"),
        (format!("GET ftp://{address}/ HTTP/1.1"), "400"),
        (format!("TRACE http://{address}/ HTTP/1.1"), "400"),
        (long, "431"),
    ] {
        assert_eq!(
            status(&Client::of(&proxy).send(&(request + "\r\n\r\n")).await),
            expected
        );
    }
    assert_eq!(server.requests(), [""; 0]);
}

#[tokio::test]
async fn a_connection_past_the_limit_waits_until_another_ends() {
    let proxy = proxy(&[]);
    let mut held: Vec<_> = (0..OPEN_CHANNELS).map(|_| Client::of(&proxy)).collect();
    for client in &mut held {
        assert_eq!(status(&client.send("GET / HTTP/1.1\r\n\r\n").await), "400");
    }
    let mut late = Client::of(&proxy);
    let mut answer = std::pin::pin!(late.send("GET / HTTP/1.1\r\n\r\n"));
    assert!(
        tokio::time::timeout(Duration::from_millis(200), &mut answer)
            .await
            .is_err()
    );
    held.pop();
    assert_eq!(status(&answer.await), "400");
}

#[tokio::test]
async fn a_listed_host_goes_through_the_upstream_proxy_by_name_with_credentials() {
    let upstream = Server::replying(ESTABLISHED).await;
    let mut client = Client::of(&proxy_behind(&upstream, &listing(&["mirror.test"])));
    assert_eq!(status(&client.connect("mirror.test:443").await), "200");
    assert_eq!(client.send("inside\r\n\r\n").await, ESTABLISHED);
    let connect = format!(
        "CONNECT mirror.test:443 HTTP/1.1\r\nhost: mirror.test:443\r\n{CREDENTIALS}\r\n\r\n"
    );
    assert_eq!(upstream.requests(), [&connect, "inside\r\n\r\n"]);
}

#[tokio::test]
async fn plain_requests_go_upstream_too_except_to_hosts_in_no_proxy() {
    let upstream = Server::replying(OK).await;
    let direct = Server::replying(OK).await;
    let proxy = proxy_behind(&upstream, &listing(&["mirror.test", &direct.address]));
    let mut client = Client::of(&proxy);
    assert_eq!(status(&client.get("mirror.test").await), "200");
    assert_eq!(status(&client.get(&direct.address).await), "200");
    let relayed = format!(
        "GET http://mirror.test:80/ HTTP/1.1\r\nhost: mirror.test\r\n{CREDENTIALS}\r\n\r\n"
    );
    assert_eq!(upstream.requests(), [relayed]);
    assert_eq!(
        direct.requests(),
        [format!(
            "GET / HTTP/1.1\r\nhost: {}\r\n\r\n",
            direct.address
        )]
    );
}

#[tokio::test]
async fn an_unlisted_name_goes_upstream_unchecked_only_if_the_operator_says_so() {
    let upstream = Server::replying(ESTABLISHED).await;
    let checking = proxy_behind(&upstream, &listing(&[]));
    assert_eq!(
        status(&Client::of(&checking).connect("localhost:443").await),
        "403"
    );
    assert_eq!(upstream.requests(), [""; 0]);

    let settings = EgressSettings {
        upstream_resolves: true,
        ..listing(&[])
    };
    let trusting = proxy_behind(&upstream, &settings);
    assert_eq!(
        status(&Client::of(&trusting).connect("[::1]:443").await),
        "403"
    );
    assert_eq!(
        status(&Client::of(&trusting).connect("a.test:443").await),
        "200"
    );
    assert!(upstream.requests()[0].starts_with("CONNECT a.test:443 "));
}

#[tokio::test]
async fn the_upstream_proxys_credentials_are_never_shown() {
    for code in [403, 407, 503] {
        let length = CREDENTIALS.len();
        let page = format!("HTTP/1.1 {code} No\r\ncontent-length: {length}\r\n\r\n{CREDENTIALS}");
        let proxy = proxy_behind(&Server::replying(page).await, &listing(&["mirror.test"]));
        let plain = Client::of(&proxy).get("mirror.test").await;
        let tunnel = Client::of(&proxy).connect("mirror.test:443").await;
        assert_eq!(status(&tunnel), "502");
        let shown = format!("{plain}{tunnel}{proxy:?}{:?}", reasons_unreachable(&proxy));
        assert!(
            !shown.contains("marker") && !shown.contains("bWU6"),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn a_gateway_serves_nobody_without_its_password() {
    let server = Server::replying(OK).await;
    let gateway = Gateway::open(&policy(&listing(&[&server.address]), &[]).unwrap())
        .await
        .unwrap();
    let (_, address) = gateway.url().split_once('@').unwrap();
    for start in [
        format!("GET http://{}/", server.address),
        format!("CONNECT {}", server.address),
    ] {
        for login in ["x-login: none", CREDENTIALS] {
            let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
            stream
                .write_all(format!("{start} HTTP/1.1\r\n{login}\r\n\r\n").as_bytes())
                .await
                .unwrap();
            assert_eq!(status(&read_message(&mut stream).await.unwrap()), "407");
        }
    }
    assert_eq!((server.requests(), gateway.incident()), (vec![], None));
}

#[tokio::test]
async fn addresses_are_handed_out_only_if_they_pass_and_no_upstream_proxy_is_in_the_way() {
    let settings = listing(&["127.0.0.1:81"]);
    let direct = policy(&settings, &[]).unwrap();
    let behind = policy(&settings, &[("HTTP_PROXY", "proxy.test")]).unwrap();
    let listed = "http://127.0.0.1:81/".parse().unwrap();
    let private = "https://localhost/".parse().unwrap();
    assert_eq!(
        direct.direct_addresses(&listed).await,
        Ok(Some(vec![([127, 0, 0, 1], 81).into()]))
    );
    assert!(matches!(
        direct.direct_addresses(&private).await,
        Err(Incident::Refused { .. })
    ));
    assert_eq!(behind.direct_addresses(&listed).await, Ok(None));
}

#[test]
fn an_unusable_upstream_proxy_is_refused_instead_of_bypassed() {
    for value in [
        "socks5://me:marker@proxy.test:1080",
        "http://me:mar@ker@proxy.test",
        "a b",
    ] {
        let refused = policy(&listing(&[]), &[("HTTPS_PROXY", value)]).unwrap_err();
        assert_eq!(refused, SettingsError::Upstream("HTTPS_PROXY"));
    }
}
