// A stand-in on loopback for every server on the internet. It answers all DNS queries with 127.0.0.1, and serves
// HTTPS there under any name. `integrations/run` gives each test file in this folder a network of its own for that.

import { execFileSync } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer } from "node:https";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { createSecureContext, type TLSSocket } from "node:tls";
import { listen, Upstream } from "../proxy/upstream/index.ts";

/** A request as it arrived. */
export interface Arrival {
  /** The server's name and the path, without the query. */
  destination: string;
  query: string;
  method: string;
  headers: IncomingMessage["headers"];
  body: Buffer;
  /** The name in the client's certificate, if it showed one. */
  client?: string;
  /** Whether it came through the company's proxy. */
  isTunnelled: boolean;
}

/** A status and a JSON body. */
export type Route = (arrival: Arrival) => [number, object] | Promise<[number, object]>;

export class Internet {
  readonly arrivals: Arrival[] = [];
  /** Answers for destinations that are no model's. */
  readonly routes = new Map<string, Route>();
  readonly model = new Upstream();
  /** The address of a company's proxy, which tunnels to this same stand-in. */
  companyProxy = "";
  /** The requests that reached that proxy as plain text, which it could read. */
  readonly readByCompanyProxy: string[] = [];
  private readonly folder = mkdtempSync(join(tmpdir(), "governor-certificates-"));
  /** The file of the certificate authority that vouches for every name. */
  readonly authority = this.issue("authority").certificate;
  private readonly tunnelPorts = new Set<number | undefined>();

  static async start(t: TestContext): Promise<Internet> {
    const internet = new Internet();
    t.after(() => rmSync(internet.folder, { recursive: true }));
    await Promise.all([serveNames(t), internet.serveHttps(t), internet.serveCompanyProxy(t)]);
    return internet;
  }

  /** Makes a certificate for this name, and gives its file and that of its key. */
  issue(name: string): { certificate: string; key: string } {
    const [certificate, key] = [join(this.folder, `${name}.pem`), join(this.folder, `${name}.key`)];
    const signed = [
      ...["-CA", join(this.folder, "authority.pem"), "-CAkey", join(this.folder, "authority.key")],
      ...["-addext", `subjectAltName=DNS:${name}`, "-addext", "basicConstraints=CA:FALSE"],
    ];
    execFileSync(
      "openssl",
      [
        ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
        ...["-subj", `/CN=${name.slice(0, 64)}`, "-out", certificate, "-keyout", key],
        ...(name === "authority" ? [] : signed),
      ],
      { stdio: "pipe" },
    );
    return { certificate, key };
  }

  private async serveHttps(t: TestContext): Promise<void> {
    const contexts = new Map<string, ReturnType<typeof createSecureContext>>();
    const contextFor = (name: string) => {
      const { certificate, key } = this.issue(name);
      return createSecureContext({ cert: readFileSync(certificate), key: readFileSync(key) });
    };
    const server = createServer(
      {
        requestCert: true,
        rejectUnauthorized: false,
        SNICallback: (name, done) => {
          contexts.set(name, contexts.get(name) ?? contextFor(name));
          done(null, contexts.get(name));
        },
      },
      (request, response) => this.answer(request, response).catch(() => response.destroy()),
    );
    // This status makes Codex use plain HTTP.
    server.on("upgrade", (_, socket) =>
      socket.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"),
    );
    await once(server.listen(443, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(`https://${request.headers.host}${request.url}`);
    const socket = request.socket as TLSSocket;
    const arrival = {
      destination: url.host + url.pathname,
      query: url.search,
      method: request.method ?? "",
      headers: request.headers,
      client: socket.getPeerCertificate().subject?.CN?.toString(),
      isTunnelled: this.tunnelPorts.has(socket.remotePort),
      body: await buffer(request),
    };
    this.arrivals.push(arrival);
    const route = this.routes.get(arrival.destination);
    if (!route) return this.model.answer(request, arrival.body, response);
    const [status, body] = await route(arrival);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }

  private async serveCompanyProxy(t: TestContext): Promise<void> {
    const server = createPlainServer((request, response) => {
      this.readByCompanyProxy.push(request.url ?? "");
      response.writeHead(502).end();
    });
    server.on("connect", (request, client: Socket) => {
      if (!request.url?.endsWith(":443")) {
        this.readByCompanyProxy.push(request.url ?? "");
        client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
        return;
      }
      const tunnel = connect(443, "127.0.0.1", () => {
        this.tunnelPorts.add(tunnel.localPort);
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        client.pipe(tunnel).pipe(client);
      });
      for (const end of [client, tunnel]) end.on("error", () => {});
      t.after(() => tunnel.destroy());
    });
    this.companyProxy = `http://127.0.0.1:${await listen(t, server)}`;
  }
}

/** Answers every query for an IPv4 address with 127.0.0.1, and any other with no record. */
async function serveNames(t: TestContext): Promise<void> {
  const socket = createSocket("udp4", (query, sender) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const wantsAddress = question.readUInt16BE(question.length - 4) === 1;
    const header = [query[0] ?? 0, query[1] ?? 0, 0x81, 0x80, 0, 1, 0, Number(wantsAddress), 0, 0, 0, 0];
    const record = wantsAddress ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1] : [];
    socket.send(Buffer.from([...header, ...question, ...record]), sender.port, sender.address);
  });
  await once(socket.bind(53, "127.0.0.1"), "listening");
  t.after(() => socket.close());
}
