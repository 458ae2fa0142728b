// A person who says yes: follows the address, on loopback only, to the end of its redirects.
let address = process.argv[2];
while (address && ['127.0.0.1', 'localhost'].includes(new URL(address).hostname)) {
  address = (await fetch(address, { redirect: 'manual' })).headers.get('location');
}
