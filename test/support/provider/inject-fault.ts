import type { ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import type { Fault } from './quirks.js';

export function injectFault(fault: Fault, response: ServerResponse) {
  if (fault === 'hang') return;
  if (fault === 'reset') return response.destroy();
  if (typeof fault === 'number') return response.writeHead(fault).end('RAW REPLY: something went wrong');

  response.writeHead(200, { 'content-type': 'application/json' });
  if (fault === 'huge') return Readable.from(Array(100).fill(Buffer.alloc(1024 * 1024, ' '))).pipe(response);
  const timer = setInterval(() => response.write(' '), 20);
  response.on('close', () => clearInterval(timer));
}
