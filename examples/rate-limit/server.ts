import { client, serve } from '../app.js';

const smsProvider = client.getRateLimiter('limit:sms', { rate: 10, per: '500ms' });

serve(async ({ url = '' }) => {
  const [, route, user] = url.split('/');
  if (route === 'sms') {
    // The provider's limit is for the whole fleet, so each message waits for its place.
    await smsProvider.acquire(1, { waitTime: '10s' });
    return { status: 202 };
  }
  // A limiter for each user. It goes from Redis by itself when the user is idle.
  const logins = client.getRateLimiter(`limit:login:${user}`, { rate: 5, per: '1m' });
  const { allowed, retryAfter } = await logins.consume();
  return allowed ? { status: 200 } : { status: 429, body: `Try again in ${Math.ceil(retryAfter / 1000)} s` };
});
